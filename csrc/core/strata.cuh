// Where samples are taken.
#pragma once

#include "core/common.cuh"

namespace fastsort {

// A sample takes one entry from each stratum, at a scrambled position. With an even stride, ordered
// or periodic keys would leave it gaps.
struct Strata {
  Divisor size;

  FS_DEVICE u32 position(u32 number) const {
    return number * size.value + multiply_high(scramble(number), size.value);
  }
  FS_DEVICE u32 samples_before(u32 end) const {
    const u32 number = size.floor(end);
    return number + (position(number) < end);
  }
};

}  // namespace fastsort
