// How many runs of equal keys start in each batch of a sorted array, as far as its sort could tell.
//
// A block that has sorted part of the array compares neighbours at little cost. `unique` then reads
// only the batches that no block saw whole. The hints start at zero, which says nothing.
#pragma once

#include "core/common.cuh"

namespace fastsort {

struct RunHint {
  static constexpr u32 kSlices = kRunItems;  // Of 32 keys, in a batch.

  u32 word;

  FS_DEVICE bool is_complete() const { return word >> 16 == kSlices; }
  FS_DEVICE u32 starts() const { return u16(word); }

  // A warp has N slices. Bit i tells whether its slice i counts, and whether a run starts at this
  // lane's key there.
  template <int N>
  static FS_DEVICE void add(RunHint* hints, u32 first_slice, u32 slices, u32 starts) {
    static_assert(N + kSlices <= 32);
    const auto count = [&](u32 bits, u32 batch) {
      return u32(
          count_ones(bits << first_slice % kSlices >> batch * kSlices & ((1 << kSlices) - 1)));
    };
    u32 own = 0;
    FS_UNROLL
    for (u32 batch = 0; batch * kSlices < N + kSlices - 1; ++batch) {
      const u32 sum = warp_sum(count(starts & slices, batch));
      if (lane_index() == batch) own = count(slices, batch) << 16 | sum;
    }
    if (own) atomic_add(&hints[first_slice / kSlices + lane_index()].word, own);
  }
};

}  // namespace fastsort
