// Writes an inverse whose positions are grouped.
#pragma once

#include "core/enqueue.cuh"
#include "core/records.cuh"
#include "core/rows.cuh"

namespace fastsort {

struct ScatterJob {
  Gate gate;
  const u32* positions;
  const u32* values;
  void* sink;
  i64 length;
};

// Blocks go in order, so positions that are grouped by their top digit meet in L2.
template <class Stored>
FS_KERNEL(kScatterThreads, kScatterBlocks)
scatter_kernel(FS_PARAMETER ScatterJob job) {
  if (is_closed(job.gate)) return;
  const i64 length = shortened(job.length, job.gate.length);
  const i64 begin = i64(block_index()) * kScatterTile;
  if (begin >= length) return;
  const Stripe<kScatterItems> stripe(u32(min(length - begin, i64(kScatterTile))));
  u32 positions[kScatterItems];
  u32 values[kScatterItems];
  load_stripe<u32>(positions, job.positions, begin, 1, stripe);
  load_stripe<u32>(values, job.values, begin, 1, stripe);
  stripe.for_each([&](int i) { static_cast<Stored*>(job.sink)[positions[i]] = values[i]; });
}

}  // namespace fastsort
