// The stable ranking of a tile by one digit, shared by the global passes and the on-chip sort.
#pragma once

#include "../records.cuh"
#include "scan.cuh"

namespace fastsort {

// A key's digit, below its rank once it has one.
FS_DEVICE u32 digit_of_place(u32 place) { return place % kRadix; }
FS_DEVICE u32 rank_of_place(u32 place) { return place >> kDigitBits; }

struct DigitRun {
  u32 begin;
  u32 keys;
};

class TileRanker {
 public:
  template <class Arena>
  FS_HOST_DEVICE TileRanker(Arena& arena, u32 threads)
      : partials_(arena.template take<u32>(kWarpSize)),
        counters_(arena.template take<u16>(threads / kWarpSize * kRadix)) {}

  // Ranks each key among those of its digit in its warp. `places` comes in holding digits.
  // Items past the end take the last digit, and so rank after every key.
  template <int N>
  FS_DEVICE void rank_in_warp(u32 (&places)[N], Stripe<N> stripe, bool few_digits) const {
    u16* counters = warp_counters();
    FS_UNROLL
    for (u32 digit = 0; digit < kRadix; digit += kWarpSize) counters[digit + lane_index()] = 0;
    sync_warp();
    if (!stripe.is_full()) {
      if (stripe.warp_keys <= 0) return;
      FS_UNROLL
      for (int i = 0; i < N; ++i) places[i] = stripe.holds(i) ? places[i] : kRadix - 1;
    }
    if (few_digits) {
      rank_by(places, [](u32 digit) { return match_value(digit); });
    } else {
      rank_by(places, [](u32 digit) { return match_byte(digit); });
    }
  }

  // Turns the warps' counts into positions in the tile. In a block of kRadix threads or more,
  // thread d gets the run of digit d. The last digit's run includes items past the end.
  FS_DEVICE DigitRun scan_counts() const {
    sync_block();
    const u32 share = block_threads() >= kRadix ? 1 : divide_up(kRadix, block_threads());
    const u32 first = thread_index() * share;
    const u32 end = lesser(first + share, kRadix);
    u32 keys = 0;
    FS_NO_UNROLL
    for (u32 digit = first; digit < end; ++digit) {
      for (u32 warp = 0; warp < block_warps(); ++warp) keys += counters_[warp * kRadix + digit];
    }
    const u32 begin = block_exclusive_sum(keys, partials_);
    u32 position = begin;
    FS_NO_UNROLL
    for (u32 digit = first; digit < end; ++digit) {
      for (u32 warp = 0; warp < block_warps(); ++warp) {
        const u32 count = counters_[warp * kRadix + digit];
        counters_[warp * kRadix + digit] = u16(position);
        position += count;
      }
    }
    return {begin, keys};
  }

  // Turns ranks in the warp into ranks in the tile. A barrier must come after scan_counts.
  template <int N>
  FS_DEVICE void rank_in_tile(u32 (&places)[N]) const {
    const u16* counters = warp_counters();
    FS_UNROLL
    for (int i = 0; i < N; ++i) places[i] += counters[digit_of_place(places[i])] << kDigitBits;
  }

 private:
  FS_DEVICE u16* warp_counters() const { return counters_ + warp_index() * kRadix; }

  template <int N, class Match>
  FS_DEVICE void rank_by(u32 (&places)[N], Match match) const {
    u16* counters = warp_counters();
    const u32 higher_lanes = ~lower_lanes() << 1;
    FS_UNROLL
    for (int i = 0; i < N; ++i) {
      const u32 digit = places[i];
      const u32 peers = match(digit);
      const u32 rank = counters[digit] + count_ones(peers & lower_lanes());
      sync_warp();
      if (!(peers & higher_lanes)) counters[digit] = u16(rank + 1);
      sync_warp();
      places[i] = (rank << kDigitBits) + digit;
    }
  }

  u32* partials_;
  u16* counters_;  // [warp][digit]
};

}  // namespace fastsort
