// The stable ranking of a tile by one digit: count, scan, then rank with ballots.
//
// Counting first costs one more access for each key, but lets a tile publish its counts before the
// slow part, and lets each key go straight to its slot.
#pragma once

#include "block/scan.cuh"
#include "core/records.cuh"

namespace fastsort {

// Packed, since it holds its register throughout the ranking.
class DigitRun {
 public:
  FS_DEVICE DigitRun(u32 begin, u32 keys) : both_(multiply_add(begin, 1 << 16, keys)) {}
  FS_DEVICE u32 begin() const { return both_ >> 16; }
  FS_DEVICE u32 keys() const { return u16(both_); }

 private:
  u32 both_;
};

// For blocks of at least kRadix threads.
class TileRanker {
 public:
  template <class Arena>
  FS_HOST_DEVICE TileRanker(Arena& arena, u32 threads)
      : partials_(arena.template take<u32>(kWarpSize)),
        counters_(arena.template take<u32>(threads / kWarpSize * kRadix)) {}

  // Items past the end take the last digit, and so rank after every key.
  template <int N>
  FS_DEVICE void count(u32 (&digits)[N], Stripe<N> stripe) const {
    u32* counters = warp_counters();
    FS_UNROLL
    for (u32 i = 0; i < kRadix / 4; i += kWarpSize)
      reinterpret_cast<Quad*>(counters)[i + lane_index()] = {};
    sync_warp();
    stripe.for_spare([&](int i) { digits[i] = kRadix - 1; });
    stripe.for_all([&](int i) { atomic_add(counters + digits[i], 1u); });
  }

  // Turns the warps' counts into their first slots. Thread d gets the run of digit d; the last one
  // includes items past the end. A barrier must follow.
  FS_DEVICE DigitRun scan() const {
    sync_block();
    constexpr u32 kBatch = 4;
    const u32 warps = thread_index() < kRadix ? block_warps() : 0;
    u32* column = counters_ + thread_index();
    u32 keys = 0;
    FS_NO_UNROLL
    for (u32 warp = 0; warp < warps; warp += kBatch) {
      FS_UNROLL
      for (u32 i = 0; i < kBatch; ++i) keys += column[(warp + i) * kRadix];
    }
    const u32 begin = block_exclusive_sum(keys, partials_);
    u32 slot = begin;
    FS_NO_UNROLL
    for (u32 warp = 0; warp < warps; warp += kBatch) {
      u32 counts[kBatch];
      FS_UNROLL
      for (u32 i = 0; i < kBatch; ++i) counts[i] = column[(warp + i) * kRadix];
      FS_UNROLL
      for (u32 i = 0; i < kBatch; ++i) {
        column[(warp + i) * kRadix] = slot;
        slot += counts[i];
      }
    }
    return {begin, keys};
  }

  // Calls put(item, slot) for each item of a warp that has any.
  template <int N, class Put>
  FS_DEVICE void rank(const u32 (&digits)[N], Stripe<N> stripe, Put put) const {
    const auto rank_by = [&](auto match) {
      u32* counters = warp_counters();
      stripe.for_all(
          [&](int i) { put(i, take_slot_in_order(counters + digits[i], match(digits[i]))); });
    };
    // Matching takes time for each distinct digit, and ballots do not. The first item is the
    // sample.
    if (count_ones(ballot(!(match_byte(digits[0]) & lower_lanes()))) <= kFewDigits) {
      rank_by([](u32 digit) { return match_value(digit); });
    } else {
      rank_by([](u32 digit) { return match_byte(digit); });
    }
  }

 private:
  static constexpr int kFewDigits = 5;

  FS_DEVICE u32* warp_counters() const { return counters_ + warp_index() * kRadix; }

  u32* partials_;
  u32* counters_;  // [warp][digit]
};

}  // namespace fastsort
