// A counting sort in shared memory that keeps no order within a bin: count, scan, take slots.
#pragma once

#include "block/scan.cuh"
#include "core/keys.cuh"

namespace fastsort {

// Spreads a range of keys evenly over up to 32,767 bins.
template <class Word>
struct Interpolation {
  Word low;
  u32 shift;
  u32 multiplier;

  template <class... Order>
  static FS_DEVICE Interpolation over(Range<Word> range, u32 bins, const Order&...) {
    const Word span = range.high - range.low;
    const u32 shift = 8 * sizeof(Word) - max(bit_length(span), 1);
    const u32 greatest = max(top_bits(span << shift), 1u << 31);
    return {range.low, shift, (bins << 16) / ((greatest >> 16) + 1)};
  }

  template <class Body>
  FS_DEVICE void simplify(Body body) const {
    body(*this);
  }
  FS_DEVICE u32 bin(Word key) const { return multiply_high(scaled(key), multiplier); }
  // How far into its bin the key lies, of 65,536.
  FS_DEVICE u32 fraction(Word key) const { return scaled(key) * multiplier >> 16; }

 private:
  static FS_DEVICE u32 top_bits(Word word) { return u32(word >> (8 * sizeof(Word) - 32)); }
  FS_DEVICE u32 scaled(Word key) const {
    // For 32 bits, one multiply-add.
    if constexpr (sizeof(Word) == 4) return multiply_add(key, 1u << shift, 0 - (low << shift));
    return top_bits((key - low) << shift);
  }
};

// Floats of both signs span every small exponent, though few keys have one. This leaves most bins
// to the exponents near either end, which usually spares a second count.
struct FloatInterpolation {
  static constexpr u32 kOuterExponents = 7;

  Interpolation<u32> even;
  u32 middle_begin;
  u32 middle_end;
  u32 middle_shift;  // 0 for other keys, which are spread evenly.

  static FS_DEVICE FloatInterpolation over(Range<u32> range, u32 bins, const KeyOrder<u32>& order) {
    const u32 outer = kOuterExponents * (order.infinity & (0 - order.infinity));
    FloatInterpolation map{};
    if (order.infinity > 1 && range.low < order.sign - outer && range.high > order.sign + outer) {
      map = {{}, range.low + outer, range.high - outer, u32(count_ones(order.infinity) - 3)};
    }
    map.even = Interpolation<u32>::over({map.squeeze(range.low), map.squeeze(range.high)}, bins);
    return map;
  }

  // Calls `body` with the cheapest map that gives the same bins.
  template <class Body>
  FS_DEVICE void simplify(Body body) const {
    middle_shift ? body(*this) : body(even);
  }
  FS_DEVICE u32 bin(u32 key) const { return even.bin(squeeze(key)); }
  FS_DEVICE u32 fraction(u32 key) const { return even.fraction(squeeze(key)); }

 private:
  // It may wrap, which differences do not notice.
  FS_DEVICE u32 squeeze(u32 key) const {
    const u32 within = min(max(key, middle_begin), middle_end);
    return key - within + (within >> middle_shift);
  }
};

// For keys that may span a whole distribution. With 64 bits, squeezing costs what it saves.
template <class Word>
using WideInterpolation =
    std::conditional_t<sizeof(Word) == 4, FloatInterpolation, Interpolation<Word>>;

// Bins are named by their offset in bytes, which spares each access a shift.
template <u32 kQuadsPerThread>
class BinsOf {
  static_assert(kQuadsPerThread % 2, "an even number of 16-byte accesses would meet in banks");

 public:
  static constexpr u32 kPerThread = 4 * kQuadsPerThread;

  template <class Arena>
  FS_HOST_DEVICE BinsOf(Arena& arena, u32 threads)
      : partials_(arena.template take<u32>(kWarpSize)),
        counters_(arena.template take<u32>(threads * kPerThread)) {}

  static constexpr u32 kBytes = sizeof(u32);

  static FS_DEVICE u32 size() { return block_threads() * kPerThread; }

  FS_DEVICE void clear() const {
    FS_UNROLL
    for (u32 i = 0; i < kQuadsPerThread; ++i) own_quads()[i] = {};
  }

  // With its result unused, this atomic joins the lanes that hit one counter.
  FS_DEVICE void count(u32 bin) const { atomic_add(counter(bin), 1u); }

  // Turns counts into first slots, from `first_slot` on. Each thread does kPerThread neighbouring
  // bins, and returns their largest count. A barrier must follow.
  FS_DEVICE u32 scan(u32 first_slot) const {
    sync_block();
    u32 pairs[kQuadsPerThread][2];  // Two counts each, since the keys hold most registers.
    u32 sum = 0;
    u32 largest = 0;
    FS_UNROLL
    for (u32 i = 0; i < kQuadsPerThread; ++i) {
      const Quad counts = own_quads()[i];
      FS_UNROLL
      for (u32 j = 0; j < 2; ++j) {
        const u32 low = counts.words[2 * j];
        const u32 high = counts.words[2 * j + 1];
        largest = max(largest, max(low, high));
        sum += pairs[i][j] = multiply_add(high, 1 << 16, low);
      }
    }
    u32 slot = first_slot + block_exclusive_sum(u16(sum) + (sum >> 16), partials_);
    FS_UNROLL
    for (u32 i = 0; i < kQuadsPerThread; ++i) {
      Quad slots;
      FS_UNROLL
      for (u32 j = 0; j < 2; ++j) {
        slots.words[2 * j] = slot;
        slot += u16(pairs[i][j]);
        slots.words[2 * j + 1] = slot;
        slot += pairs[i][j] >> 16;
      }
      own_quads()[i] = slots;
    }
    return largest;
  }

  FS_DEVICE u32 first_slot(u32 bin) const { return *counter(bin); }
  FS_DEVICE u32 take_slot(u32 bin) const { return atomic_add(counter(bin), 1u); }
  FS_DEVICE u32 take_slots(u32 bin, u32 count) const { return atomic_add(counter(bin), count); }
  FS_DEVICE u32 take_slot(u32 bin, u32 peers) const {
    return take_slot_in_order(counter(bin), peers);
  }

 private:
  FS_DEVICE u32* counter(u32 bin) const {
    return reinterpret_cast<u32*>(reinterpret_cast<u8*>(counters_) + bin);
  }
  FS_DEVICE Quad* own_quads() const {
    return reinterpret_cast<Quad*>(counters_) + thread_index() * kQuadsPerThread;
  }

  u32* partials_;
  u32* counters_;
};

using Bins = BinsOf<3>;

}  // namespace fastsort
