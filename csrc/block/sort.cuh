// Sorts one row in shared memory, by (key, position).
//
// Positions make keys distinct, so unordered atomics may split the row into about as many bins as
// it has keys; each key then counts the few neighbours in its bin that precede it. Crowded bins are
// split again: by key in proportion to their counts, and then repeats of one key by position. If
// they stay crowded, radix passes take over.
#pragma once

#include "../plan.h"
#include "../records.cuh"
#include "rank.cuh"
#include "scan.cuh"

namespace fastsort {

template <class Word>
class BlockSorter {
 public:
  static constexpr int kItems = sizeof(Word) == 8 ? 10 : 16;
  using Share = Stripe<kItems>;

  template <class Arena>
  FS_HOST_DEVICE BlockSorter(Arena& arena, u32 threads)
      : frame_(arena.template take<Frame>(1)),
        key_partials_(arena.template take<Word>(2 * kWarpSize)),
        crowding_partials_(arena.template take<u32>(kWarpSize)),
        scan_partials_(arena.template take<u32>(kWarpSize)),
        records_(arena, threads * kItems + kLook),
        ranker_(arena, threads) {
    static_assert(2 * (kItems + 1) * sizeof(u32) + kItems * sizeof(Word) / kCrowd <=
                  kItems * (sizeof(Word) + sizeof(u32)) + kRadix * sizeof(u16) / kWarpSize);
  }

  // Takes ordered words, and groups them for `at`. Ends with a barrier.
  FS_DEVICE void group(Word (&keys)[kItems], u32 length, const BlockPlan& plan) const {
    Range<Word> range;
    Share(length).for_each([&](int i) { range.include(keys[i]); });
    range = block_range(range, key_partials_);

    // From here on, the keys fill their words.
    const Word span = range.high - range.low;
    const int shift = 8 * int(sizeof(Word)) - greater(bit_length(span), 1);
    FS_UNROLL
    for (Word& key : keys) key = (key - range.low) << shift;
    if (thread_index() == 0) *frame_ = {range.low, shift, length};

    if (span < kRadix || !group_in_bins(keys, length, top_bits(span << shift), plan)) {
      sort_by_digits(keys, length);
    }
    sync_block();
  }

  struct Frame {
    Word lowest;
    int shift;
    u32 length;
  };

  FS_DEVICE Frame frame() const { return *frame_; }

  struct Sorted {
    Word key;
    u32 position;
    u32 rank;  // Close to the slot, so that a warp's stores still coalesce.
  };

  FS_DEVICE Sorted at(u32 slot, Frame frame) const {
    const Record<Word, u32> own = records_.get(slot);
    u32 other = slot - (own.payload >> kSizeBits & kMaxSize);
    const u32 end = other + (own.payload & kMaxSize);
    u32 rank = other;
    // Looking past the bin does no harm, since all that follows it is greater.
    FS_NO_UNROLL
    for (; other < end; other += kLook) {
      FS_UNROLL
      for (u32 i = 0; i < kLook; ++i) rank += precedes(records_.get(other + i), own);
    }
    return {(own.key >> frame.shift) + frame.lowest, own.payload >> kPositionShift, rank};
  }

 private:
  // A record's payload holds its position, its order of arrival in its bin, and the bin's size. A
  // scanned bin has the same form, with its first slot on top.
  static constexpr int kSizeBits = 9;
  static constexpr u32 kMaxSize = (1 << kSizeBits) - 1;
  static constexpr int kPositionShift = 2 * kSizeBits;
  static constexpr u32 kBelowPosition = (1 << kPositionShift) - 1;
  static constexpr int kBinShift = 17;
  static constexpr u32 kCrowd = 8;  // The least bin that is split by position.
  static constexpr u32 kLook = 4;   // Neighbours compared in one step. Few bins hold more.
  static_assert(kItems * kMaxThreads <= 1 << (32 - kPositionShift));

  static FS_DEVICE u32 top_bits(Word key) { return u32(key >> (8 * sizeof(Word) - 32)); }

  // Worked out afresh after each barrier, which saves the registers that would hold it.
  FS_DEVICE Share stripe() const { return Share(frame_->length); }

  // Leaves the records grouped by bin, or returns false if the bins are too crowded.
  FS_DEVICE bool group_in_bins(const Word (&keys)[kItems], u32 length, u32 greatest,
                               const BlockPlan& plan) const {
    // An odd number of bins for each thread keeps the scan free of bank conflicts. The two sets of
    // bins lie over the records and the ranker's counters, which are not yet in use.
    const u32 share = divide_up(length, block_threads()) | 1;
    const u32 bin_count = share * block_threads();
    u32* bins = reinterpret_cast<u32*>(records_.keys);
    u32* spare = bins + bin_count;

    const u32 scale = (bin_count << 16) / ((greatest >> 16) + 1);

    const u32 gives_up_above = lesser(plan.radix_above * length, kMaxSize * (kMaxSize - 1) / 2);
    const u32 refines_above = lesser(plan.refine_above * length, gives_up_above);

    u32 places[kItems]{};  // The bin, above the order of arrival in it.
    u32 pairs =
        split(bins, share, places, [&](int i) { return multiply_high(top_bits(keys[i]), scale); });
    if (pairs > refines_above) {
      pairs = split(spare, share, places, [&](int i) {
        const u32 bin = bin_at(bins, places[i]);
        return first_slot(bin) + multiply_high(top_bits(keys[i]) * scale, size_of(bin));
      });
      if (pairs > refines_above) {
        pairs = split_repeats(keys, places, spare, bins, share);
      } else {
        bins = spare;
      }
    }
    if (pairs > gives_up_above) return false;

    stripe().for_each([&](int i) {
      const u32 arrival = places[i] & kMaxSize;
      places[i] = bin_at(bins, places[i]) + arrival * (1 << kPositionShift | 1 << kSizeBits);
    });
    sync_block();
    const Share own = stripe();
    own.for_each([&](int i) {
      const u32 payload = (own.position(i) << kPositionShift) + (places[i] & kBelowPosition);
      records_.put(places[i] >> kPositionShift, {keys[i], payload});
    });
    if (thread_index() < kLook) records_.put(length + thread_index(), {~Word(0), ~0u});
    return true;
  }

  // Takes one key of each crowded bin as its pivot, and spreads that key's copies by position.
  FS_DEVICE u32 split_repeats(const Word (&keys)[kItems], u32 (&places)[kItems], u32* crowded,
                              u32* bins, u32 share) const {
    Word* pivots = reinterpret_cast<Word*>(crowded + share * block_threads());
    stripe().for_each([&](int i) {
      const u32 bin = bin_at(crowded, places[i]);
      const bool arrived_first = places[i] % (1 << kBinShift) == 0;
      if (arrived_first && size_of(bin) >= kCrowd) pivots[first_slot(bin) / kCrowd] = keys[i];
    });
    const u32 unit = ~0u / frame_->length;
    return split(bins, share, places, [&](int i) {
      const u32 bin = bin_at(crowded, places[i]);
      if (size_of(bin) < kCrowd) return first_slot(bin);
      const Word pivot = pivots[first_slot(bin) / kCrowd];
      const u32 among_copies = 1 + multiply_high(stripe().position(i) * unit, size_of(bin) - 2);
      return first_slot(bin) + (keys[i] == pivot  ? among_copies
                                : keys[i] < pivot ? 0
                                                  : size_of(bin) - 1);
    });
  }

  static FS_DEVICE u32 first_slot(u32 bin) { return bin >> kPositionShift; }
  static FS_DEVICE u32 size_of(u32 bin) { return bin & kBelowPosition; }
  static FS_DEVICE u32 bin_at(const u32* bins, u32 place) {
    // An arrival is below 2^15, so one shift gives the bin's offset in bytes.
    return *reinterpret_cast<const u32*>(reinterpret_cast<const u8*>(bins) +
                                         (place >> (kBinShift - 2)));
  }

  // Counts the keys into bins and scans them. Returns the number of pairs that share a bin.
  template <class BinOf>
  FS_DEVICE u32 split(u32* bins, u32 share, u32 (&places)[kItems], BinOf bin_of) const {
    fill_in_block(bins, share * block_threads(), 0u);
    sync_block();
    u32 pairs = 0;
    stripe().for_each([&](int i) {
      const u32 bin = bin_of(i);
      const u32 arrival = atomic_add(bins + bin, 1u);
      places[i] = (bin << kBinShift) + arrival;
      pairs += arrival;
    });
    pairs = block_sum(pairs, crowding_partials_);
    scan_bins(bins, share);
    return pairs;
  }

  // Puts each bin's first slot above its count.
  FS_DEVICE void scan_bins(u32* bins, u32 share) const {
    u32* own = bins + thread_index() * share;
    u32 keys = 0;
    for (u32 i = 0; i < share; ++i) keys += own[i];
    u32 slot = block_exclusive_sum(keys, scan_partials_) << kPositionShift;
    for (u32 i = 0; i < share; ++i) {
      const u32 count = own[i];
      own[i] = slot + count;
      slot += count << kPositionShift;
    }
    sync_block();
  }

  // Leaves the records in order, with no neighbours to compare.
  FS_DEVICE void sort_by_digits(Word (&keys)[kItems], u32 length) const {
    Word varying = 0;
    const Share own(length);
    own.for_each([&](int i) {
      varying |= keys[i];
      records_.put(own.position(i), {keys[i], own.position(i) << kPositionShift});
    });
    sync_block();
    varying = block_or(varying, key_partials_);

    while (varying) {
      const int shift = lowest_bit(varying);
      varying &= ~(Word(kRadix - 1) << shift);
      Record<Word, u32> records[kItems]{};
      u32 places[kItems]{};
      stripe().for_each([&](int i) {
        records[i] = records_.get(stripe().position(i));
        places[i] = u8(records[i].key >> shift);
      });
      ranker_.rank_in_warp(places, stripe(), false);
      ranker_.scan_counts();
      sync_block();
      ranker_.rank_in_tile(places);
      stripe().for_each([&](int i) { records_.put(rank_of_place(places[i]), records[i]); });
      sync_block();
    }
  }

  Frame* frame_;
  Word* key_partials_;
  u32* crowding_partials_;
  u32* scan_partials_;
  RecordArray<Word, u32, false> records_;  // Packed, each key would tie up a pair of registers.
  TileRanker ranker_;
};

}  // namespace fastsort
