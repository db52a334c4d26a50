// Which entries of each sorted row a job writes.
#pragma once

#include "core/common.cuh"
#include "core/plan.h"

namespace fastsort {

struct Wanted {
  Selection selection;
  const i64* ranks;  // Optional: each row's `first`, laid out as the sink is.

  FS_DEVICE u32 count() const { return u32(selection.count); }
  FS_DEVICE bool counts_nans() const { return selection.median; }

  FS_DEVICE u32 first(i64 sink, u32 length, u32 nans) const {
    if (ranks) return u32(min(u64(ranks[sink]), u64(length - 1)));
    if (!selection.median) return u32(selection.first);
    const u32 numbers = length - nans;
    return nans && !selection.skips_nans ? numbers : (max(numbers, 1u) - 1) / 2;
  }
  FS_DEVICE u32 last(i64 sink, u32 length, u32 nans) const {
    return first(sink, length, nans) + count() - 1;
  }
};

}  // namespace fastsort
