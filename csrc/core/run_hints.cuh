// How many runs of equal keys start in each batch of a sorted array, as far as its sort could tell.
//
// A block that has sorted a piece of the array compares neighbours at little cost. That leaves its
// first key, a seam. `unique` then reads only the keys at seams, and batches that have several or
// that the pieces do not cover. The hints start at zero, which says nothing.
#pragma once

#include "core/common.cuh"

namespace fastsort {

struct RunHint {
  static constexpr u32 kSlices = kRunItems;  // Of 32 keys, in a batch.
  static constexpr u32 kKeys = kSlices * kWarpSize;

  u64 word;  // Four sums of 16 bits.

  FS_DEVICE u32 starts() const { return u16(word); }
  FS_DEVICE u32 keys() const { return u16(word >> 16); }
  FS_DEVICE u32 seams() const { return u16(word >> 32); }
  FS_DEVICE u32 seam_position() const { return u16(word >> 48); }
  FS_DEVICE bool is_usable() const { return keys() == kKeys && seams() <= 1; }

  static FS_DEVICE void add_seam(RunHint* hints, u32 position) {
    atomic_add(&hints[position / kKeys].word, u64(position % kKeys) << 48 | u64(1) << 32);
  }

  // A warp has N slices. Bit i tells whether this lane holds a key of slice i, and starts a run.
  template <int N>
  static FS_DEVICE void add(RunHint* hints, u32 first_slice, u32 held, u32 starts) {
    static_assert(N + kSlices <= 32);
    const auto count = [&](u32 bits, u32 batch) {
      return u32(
          count_ones(bits << first_slice % kSlices >> batch * kSlices & ((1 << kSlices) - 1)));
    };
    u32 own = 0;
    FS_UNROLL
    for (u32 batch = 0; batch * kSlices < N + kSlices - 1; ++batch) {
      const u32 sums =
          warp_sum(multiply_add(count(held, batch), 1 << 16, count(starts & held, batch)));
      if (lane_index() == batch) own = sums;
    }
    if (own) atomic_add(&hints[first_slice / kSlices + lane_index()].word, u64(own));
  }
};

}  // namespace fastsort
