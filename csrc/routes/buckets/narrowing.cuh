// Keeps the order of a block's 64-bit keys in 32 bits, where that loses nothing.
//
// Two buckets of 64-bit keys seldom span much: they are ids or times, or two fields packed side by
// side, each with a small range of its own. So each half of a key is measured apart, and the gaps
// between packed fields close too.
#pragma once

#include "block/entries.cuh"
#include "block/scan.cuh"

namespace fastsort::buckets {

struct Narrowing {
  u64 base;
  u32 low_bits;

  FS_DEVICE u32 narrow(u64 key) const {
    const u64 offset = key - base;
    return u32(offset) + u32(offset >> 32 << low_bits);
  }
  FS_DEVICE u64 widen(u32 key) const {
    const u32 high = u32(u64(key) >> low_bits);
    return base + (u64(high) << 32 | (key - u32(u64(high) << low_bits)));
  }
};

class NarrowingSearch {
 public:
  template <class Arena>
  FS_HOST_DEVICE explicit NarrowingSearch(Arena& arena)
      : found_(arena.template take<Narrowing>(1)),
        partials_(arena.template take<Quad>(kWarpSize)) {}

  // Returns whether the keys fit, after a barrier. `any_key` is one of them, the same in all
  // threads.
  template <class Item, int N>
  FS_DEVICE bool run(const Item (&items)[N], Stripe<N> stripe, u64 any_key,
                     Narrowing& found) const {
    // Measured from here, close keys on either side of a multiple of 2^32 share their high half.
    const u64 origin = any_key - (u64(1) << 63) - (u64(1) << 31);
    Range<u32> high, low;
    stripe.for_all([&](int i) {
      high.include(u32((items[i].key - origin) >> 32));
      low.include(u32(items[i].key - origin));
    });
    const auto warp_maxima = [](Quad own) {
      FS_UNROLL
      for (u32& word : own.words) word = warp_max(word);
      return own;
    };
    const Quad warp = warp_maxima({~high.low, high.high, ~low.low, low.high});
    if (lane_index() == 0) partials_[warp_index()] = warp;
    sync_block();
    const Quad all = warp_maxima(lane_index() < block_warps() ? partials_[lane_index()] : Quad{});
    high = {~all.words[0], all.words[1]};
    low = {~all.words[2], all.words[3]};
    found = {origin + (u64(high.low) << 32 | low.low), u32(bit_length(low.high - low.low))};
    if (thread_index() == 0) *found_ = found;
    // Differences wrap, so the least and the greatest keys of all would seem close.
    const bool wraps = origin + (u64(high.high) << 32 | low.high) < found.base;
    return !wraps && found.low_bits + bit_length(high.high - high.low) <= 32;
  }

  FS_DEVICE Narrowing found() const { return *found_; }

 private:
  Narrowing* found_;
  Quad* partials_;
};

}  // namespace fastsort::buckets
