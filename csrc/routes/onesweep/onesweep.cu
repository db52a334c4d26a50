// Lays out the workspace of the onesweep route, and launches its kernels.
#include "routes/onesweep/route.h"

#include "routes/onesweep/api.h"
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

i64 most_tiles(const Tiling& tiling) {
  if (tiling.list.spans) return tiling.equal.length / tiling.tile_keys + tiling.list.capacity;
  return tiling.equal.count * tiling.tiles_per_row;
}

Counters take_counters(const SweepPlan& plan, i64 sets, Workspace& workspace) {
  return {workspace.take(sets * kRadix * (plan.wide_counters ? 8 : 4)), plan.wide_counters};
}

Records take_records(const SortPlan& plan, Lender lender, bool may_pack, Workspace& workspace) {
  const int payload_bytes = plan.carried_payload_bytes;
  if (may_pack && plan.key.bytes == 4 && payload_bytes == 4) {
    return {lender.take(8, workspace), nullptr, 4, true};
  }
  void* keys = lender.take(plan.key.bytes, workspace);
  return {keys, payload_bytes ? lender.take(payload_bytes, workspace) : nullptr, payload_bytes,
          false};
}

// The last pass reads `near` while it writes the sink, so only `far` may borrow the sink's arrays.
void take_buffers(SweepJob& job, const SortJob& sort, Workspace& workspace) {
  const SortPlan& plan = sort.plan;
  if (plan.key.bytes > 1) job.near = take_records(plan, Lender(sort.keys()), true, workspace);
  if (plan.key.bytes > 2) {
    // Two borrowed 32-bit arrays are better than a packed one that must be allocated.
    const bool packs = !plan.writes_keys || sort.sink.payload_bytes != 4;
    job.far = take_records(plan, sort.outputs(), packs, workspace);
  }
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

}  // namespace

Footprint sweep_footprint(int key_bytes, int payload_bytes, u32 threads) {
  Footprint footprint{threads * sweep_items(key_bytes, payload_bytes), 0};
  with_record_types(key_bytes, payload_bytes, [&](auto key, auto payload) {
    footprint.shared_bytes = shared_bytes<SweepShared<decltype(key), decltype(payload)>>(threads);
  });
  return footprint;
}

SweepJob take_sweep_job(const SortJob& sort, i64 most_rows, Workspace& workspace) {
  const SortPlan& plan = sort.plan;
  const u32 tile_keys =
      plan.sweep.grid.threads * sweep_items(plan.key.bytes, plan.carried_payload_bytes);
  return {sort.gate,
          plan.key,
          plan.sweep,
          {sort.rows, {}, tile_keys},
          sort.source,
          sort.sink,
          {},
          {},
          workspace.take<SweepState>(1),
          take_counters(plan.sweep, most_rows * plan.key.bytes, workspace),
          {}};
}

void enqueue_sweep(Queue& queue, const SortJob& sort, SweepJob job, Workspace& workspace) {
  job.look_back = take_counters(job.plan, most_tiles(job.tiling), workspace);
  take_buffers(job, sort, workspace);
  enqueue_histogram(queue, job);
  enqueue_passes(queue, job, sort.plan.carried_payload_bytes);
}

void sort_by_sweep(Queue& queue, const SortJob& sort, Workspace& workspace) {
  const SweepJob job = take_sweep_job(sort, sort.rows.count, workspace);
  enqueue_zero(queue, workspace);
  enqueue_sweep(queue, sort, job, workspace);
}

}  // namespace fastsort
