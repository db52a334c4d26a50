// Sums, maxima and unions over a warp or a block.
//
// A block function meets at one barrier and leaves a word for each warp in `partials`. Another
// barrier must come before `partials` is used again.
#pragma once

#include "core/common.cuh"

namespace fastsort {

FS_DEVICE u64 warp_or(u64 value) {
  return u64(warp_or(u32(value >> 32))) << 32 | warp_or(u32(value));
}

FS_DEVICE u64 warp_max(u64 value) {
  const u32 high = warp_max(u32(value >> 32));
  return u64(high) << 32 | warp_max(u32(value >> 32) == high ? u32(value) : 0u);
}

FS_DEVICE u64 add_lower_lane(u64 value, u32 distance) {
  const u64 lower = shuffle_up(value, distance);
  return lane_index() >= distance ? value + lower : value;
}

template <class T>
FS_DEVICE T warp_inclusive_sum(T value) {
  FS_UNROLL
  for (u32 distance = 1; distance < kWarpSize; distance *= 2) {
    value = add_lower_lane(value, distance);
  }
  return value;
}

FS_DEVICE u64 warp_sum(u64 value) { return shuffle(warp_inclusive_sum(value), kWarpSize - 1); }

// Takes the last lane's value from each warp, and gives warp w's to lane w; 0 past `warps`.
template <class T>
FS_DEVICE T exchange_among_warps(T value, T* partials, u32 warps) {
  if (lane_index() == kWarpSize - 1) partials[warp_index()] = value;
  sync_block();
  return lane_index() < warps ? partials[lane_index()] : T(0);
}

template <class T>
FS_DEVICE T block_exclusive_sum(T value, T* partials) {
  const T inclusive = warp_inclusive_sum(value);
  return warp_sum(exchange_among_warps(inclusive, partials, warp_index())) + inclusive - value;
}

struct BlockSums {
  u32 before;  // Over the threads before this one.
  u32 total;
};

FS_DEVICE BlockSums block_sums(u32 value, u32* partials) {
  const u32 inclusive = warp_inclusive_sum(value);
  const u32 of_warp = exchange_among_warps(inclusive, partials, block_warps());
  return {warp_sum(lane_index() < warp_index() ? of_warp : 0) + inclusive - value,
          warp_sum(of_warp)};
}

template <class T>
FS_DEVICE T block_sum(T value, T* partials) {
  return warp_sum(exchange_among_warps(warp_sum(value), partials, block_warps()));
}

template <class T>
FS_DEVICE T block_max(T value, T* partials) {
  return warp_max(exchange_among_warps(warp_max(value), partials, block_warps()));
}

template <class T>
FS_DEVICE T block_or(T value, T* partials) {
  return warp_or(exchange_among_warps(warp_or(value), partials, block_warps()));
}

// The lanes in `peers` share a counter that only their warp uses, and take its next slots in order.
FS_DEVICE u32 take_slot_in_order(u32* counter, u32 peers) {
  const u32 slot = *counter + count_ones(peers & lower_lanes());
  sync_warp();
  if (!(peers & ~lower_lanes() << 1)) *counter = slot + 1;
  sync_warp();
  return slot;
}

template <class Word>
struct Range {
  Word low = ~Word(0);
  Word high = 0;

  FS_DEVICE void include(Word key) {
    low = min(low, key);
    high = max(high, key);
  }
};

// `partials` holds two words for each warp.
template <class Word>
FS_DEVICE Range<Word> block_range(Range<Word> own, Word* partials) {
  const Word inverted_low = warp_max(Word(~own.low));
  if (lane_index() == 0) partials[kWarpSize + warp_index()] = inverted_low;
  const Word high = block_max(own.high, partials);
  return {Word(~warp_max(lane_index() < block_warps() ? partials[kWarpSize + lane_index()] : 0)),
          high};
}

}  // namespace fastsort
