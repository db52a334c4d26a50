// Instantiates and launches the onesweep kernels.
#include "api.h"
#include "routes/onesweep/histogram.cuh"
#include "routes/onesweep/passes.cuh"

namespace fastsort {
namespace {

template <class Body>
void with_key_type(int bytes, Body body) {
  if (bytes == 1) return body(u8{});
  if (bytes == 2) return body(u16{});
  if (bytes == 4) return body(u32{});
  body(u64{});
}

template <class Body>
void with_record_types(int key_bytes, int payload_bytes, Body body) {
  with_key_type(key_bytes, [&](auto key) {
    if (payload_bytes == 0) return body(key, None{});
    if (payload_bytes == 4) return body(key, u32{});
    body(key, u64{});
  });
}

}  // namespace

Footprint sweep_footprint(int key_bytes, int payload_bytes, u32 threads) {
  Footprint footprint{threads * sweep_items(key_bytes, payload_bytes), 0};
  with_record_types(key_bytes, payload_bytes, [&](auto key, auto payload) {
    footprint.shared_bytes = shared_bytes<SweepShared<decltype(key), decltype(payload)>>(threads);
  });
  return footprint;
}

void enqueue_histogram(Queue& queue, const SweepJob& job) {
  with_key_type(job.key.bytes, [&](auto key) {
    using Key = decltype(key);
    const LaunchShape shape{job.plan.histogram_blocks, job.plan.grid.threads,
                            shared_bytes<HistogramShared<Key>>()};
    enqueue<histogram_kernel<Key>>(queue, "histogram", shape, job.tiling.tile_keys, job);
  });
}

void enqueue_passes(Queue& queue, const SweepJob& job, int payload_bytes) {
  const Grid grid = job.plan.grid;
  const Footprint tile = sweep_footprint(job.key.bytes, payload_bytes, grid.threads);
  with_record_types(job.key.bytes, payload_bytes, [&](auto key, auto payload) {
    enqueue<onesweep_kernel<decltype(key), decltype(payload)>>(
        queue, "onesweep", {grid.blocks, grid.threads, tile.shared_bytes}, tile.keys, job);
  });
}

}  // namespace fastsort
