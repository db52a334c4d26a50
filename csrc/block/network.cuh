// A bitonic network that sorts rows of 2 to 256 records in the registers of one warp.
#pragma once

#include "core/records.cuh"

namespace fastsort {

// Lane l holds records 8l to 8l + 7, and rows are aligned runs of a power of two.
template <class Word>
struct WarpNetwork {
  static constexpr int kItems = 8;
  using Element = Record<Word, u32>;

  Element records[kItems];

  FS_DEVICE void sort(u32 width) {
    merge_in_lane<2>();
    if (width >= 4) merge_in_lane<4>();
    if (width >= 8) merge_in_lane<8>();
    FS_NO_UNROLL
    for (u32 lanes = 2; lanes * kItems <= width; lanes *= 2) {
      compare_across<kItems - 1>(lanes - 1, lanes / 2);
      FS_NO_UNROLL
      for (u32 distance = lanes / 4; distance > 0; distance /= 2) {
        compare_across<0>(distance, distance);
      }
      clean_in_lane<kItems / 2>();
    }
  }

 private:
  // Each merge starts by comparing mirror images, so that every comparison ascends.
  template <int Size>
  FS_DEVICE void merge_in_lane() {
    compare_in_lane<Size - 1>();
    clean_in_lane<Size / 4>();
  }

  template <int Distance>
  FS_DEVICE void clean_in_lane() {
    if constexpr (Distance > 0) {
      compare_in_lane<Distance>();
      clean_in_lane<Distance / 2>();
    }
  }

  template <int ItemMask>
  FS_DEVICE void compare_in_lane() {
    FS_UNROLL
    for (int i = 0; i < kItems; ++i) {
      if ((i ^ ItemMask) < i) continue;
      const Element lower = records[i];
      const Element upper = records[i ^ ItemMask];
      const bool swaps = precedes(upper, lower);
      records[i] = choose(swaps, upper, lower);
      records[i ^ ItemMask] = choose(swaps, lower, upper);
    }
  }

  template <int ItemMask>
  FS_DEVICE void compare_across(u32 lane_mask, u32 upper_lane_bit) {
    const bool keeps_greater = lane_index() & upper_lane_bit;
    Element others[kItems];
    FS_UNROLL
    for (int i = 0; i < kItems; ++i) {
      const Element sent = records[i ^ ItemMask];
      others[i] = {shuffle_xor(sent.key, lane_mask), shuffle_xor(sent.payload, lane_mask)};
    }
    FS_UNROLL
    for (int i = 0; i < kItems; ++i) {
      records[i] = choose(precedes(others[i], records[i]) != keeps_greater, others[i], records[i]);
    }
  }

  static FS_DEVICE Element choose(bool first, Element a, Element b) {
    return {first ? a.key : b.key, first ? a.payload : b.payload};
  }
};

}  // namespace fastsort
