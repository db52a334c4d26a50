// From what the histogram pass saw of the keys to the passes that are needed.
#pragma once

#include "block/scan.cuh"

namespace fastsort {

// Inverts a key whose second bit is set. Small negative numbers, small positive ones and sentinels
// such as INT64_MAX then agree in all their middle digits.
template <class Word>
FS_DEVICE Word fold(Word key, int bytes) {
  return key ^ (Word(0) - (key >> (8 * bytes - 2) & 1));
}

// Unions over all ordered keys. A zeroed survey is an empty one.
struct Survey {
  static constexpr u32 kFalls = 1;  // Some key is less than the one before it.
  static constexpr u32 kHolds = 2;  // Some key is not.

  u64 ones;
  u64 zeros;
  u64 folded_ones;
  u64 folded_zeros;
  u64 steps;

  // Adds keys that differ from `key` in the bits `differences`, or those after folding.
  FS_DEVICE void include(u64 key, u64 differences, u64 folded_key, u64 folded_differences) {
    ones |= key | differences;
    zeros |= ~key | differences;
    folded_ones |= folded_key | folded_differences;
    folded_zeros |= ~folded_key | folded_differences;
  }

  template <class Word>
  static FS_DEVICE u32 step(Word previous, Word key) {
    return key < previous ? kFalls : kHolds;
  }

  // `partials` has room for one survey for each warp.
  FS_DEVICE Survey merge_block(Survey* partials) const {
    const Survey warp = merge_warp();
    if (lane_index() == 0) partials[warp_index()] = warp;
    sync_block();
    return (lane_index() < block_warps() ? partials[lane_index()] : Survey{}).merge_warp();
  }

  FS_DEVICE Survey merge_warp() const {
    return {warp_or(ones), warp_or(zeros), warp_or(folded_ones), warp_or(folded_zeros),
            warp_or(steps)};
  }

  FS_DEVICE void merge_warp_into(Survey* total) const {
    const auto merge = [](u64* bits, u64 own) {
      own = warp_or(own);
      if (lane_index() == 0) atomic_or(bits, own);
    };
    merge(&total->ones, ones);
    merge(&total->zeros, zeros);
    merge(&total->folded_ones, folded_ones);
    merge(&total->folded_zeros, folded_zeros);
    merge(&total->steps, steps);
  }
};

struct Schedule {
  u32 digits;     // Bit d is set if digit d needs a pass. None: the keys are in order already.
  bool reversed;  // With no digits: in the opposite order, without ties.
  u64 flip;       // Bits to invert in each ordered key first.
};

FS_DEVICE u32 nonzero_digits(u64 bits, int bytes) {
  u32 digits = 0;
  for (int digit = 0; digit < bytes; ++digit) {
    digits |= u32(u8(bits >> kDigitBits * digit) != 0) << digit;
  }
  return digits;
}

FS_DEVICE Schedule schedule_passes(const Survey& survey, int bytes) {
  if (!(survey.steps & Survey::kFalls)) return {0, false, 0};
  if (!(survey.steps & Survey::kHolds)) return {0, true, 0};

  // A digit that is constant after folding follows from the second bit, which the top digit sorts.
  const u64 varying = survey.ones & survey.zeros;
  const u64 folded_varying = survey.folded_ones & survey.folded_zeros;
  const u32 top_digit = 1u << (bytes - 1);
  const u32 digits =
      nonzero_digits(varying, bytes) & (nonzero_digits(folded_varying, bytes) | top_digit);
  const u32 lower_digits = digits & ~top_digit;
  if (!lower_digits || lower_digits == digits) return {digits, false, 0};

  // Where the second bit decides the whole top digit, the keys form two clusters. A spare bit at
  // the top of the highest lower digit then tells them apart too, and the top digit needs no pass.
  const u64 first_bit = u64(1) << (8 * bytes - 1);
  const u64 second_bit = first_bit >> 1;
  const u64 rest_of_top = second_bit - (first_bit >> 7);
  const u64 spare_bit = u64(1) << (kDigitBits * bit_length(lower_digits) - 1);
  const bool two_clusters = (varying & second_bit) && !(folded_varying & rest_of_top) &&
                            !(varying & folded_varying & first_bit);
  if (!two_clusters || folded_varying & spare_bit) return {digits, false, 0};
  const bool lower_has_second_bit = varying & survey.folded_ones & first_bit;
  const bool lower_has_spare_bit = lower_has_second_bit != bool(survey.folded_ones & spare_bit);
  return {lower_digits, false, lower_has_spare_bit ? spare_bit : 0};
}

}  // namespace fastsort
