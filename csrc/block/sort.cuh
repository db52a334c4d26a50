// Sorts one row in shared memory, by (key, position).
//
// Positions make keys distinct, so unordered atomics may split the row into about as many bins as
// it has keys; each key then counts the few neighbours in its bin that precede it. Crowded bins are
// split once more, in proportion to their counts. If they stay crowded, radix passes take over.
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
        records_(arena, threads * kItems),
        ranker_(arena, threads) {
    static_assert(2 * (kItems + 1) * sizeof(u32) <= kItems * (sizeof(Word) + 4) + 16);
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
    const u32 first = slot - (own.payload >> kReachBits & kMaxReach);
    const u32 last = slot + (own.payload & kMaxReach);
    u32 rank = first;
    // Skips the key's own slot: one trip fewer, and none for a key that is alone.
    FS_NO_UNROLL
    for (u32 other = first; other < last; ++other) {
      rank += precedes(records_.get(other + (other >= slot)), own);
    }
    return {(own.key >> frame.shift) + frame.lowest, own.payload >> kPositionShift, rank};
  }

 private:
  // A record's payload is its position, above how far its bin reaches before and after its slot.
  static constexpr int kReachBits = 9;
  static constexpr u32 kMaxReach = (1 << kReachBits) - 1;
  static constexpr int kPositionShift = 2 * kReachBits;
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
    u32* coarse = reinterpret_cast<u32*>(records_.keys);
    u32* fine = coarse + bin_count;

    const u32 scale = (bin_count << 16) / ((greatest >> 16) + 1);

    u32 places[kItems];  // The bin, above the order of arrival in it.
    const u32 gives_up_above = lesser(plan.radix_above * length, kMaxReach * (kMaxReach + 1) / 2);
    const u32 pairs = count_into(coarse, share, places,
                                 [&](int i) { return multiply_high(top_bits(keys[i]), scale); });
    scan_bins(coarse, share);
    const u32* bins = coarse;
    if (pairs > lesser(plan.refine_above * length, gives_up_above)) {
      const u32 fine_pairs = count_into(fine, share, places, [&](int i) {
        const u32 bin = coarse[places[i] >> 16];
        return (bin >> 16) + multiply_high(top_bits(keys[i]) * scale, u32(u16(bin)));
      });
      if (fine_pairs > gives_up_above) return false;
      scan_bins(fine, share);
      bins = fine;
    }

    stripe().for_each([&](int i) {
      const u32 bin = bins[places[i] >> 16];
      const u32 before = u16(places[i]);
      const u32 after = u16(bin) - 1 - before;
      places[i] = ((bin >> 16) + before) << kPositionShift | before << kReachBits | after;
    });
    sync_block();
    stripe().for_each([&](int i) {
      const u32 reach = places[i] & ((1 << kPositionShift) - 1);
      records_.put(places[i] >> kPositionShift,
                   {keys[i], stripe().position(i) << kPositionShift | reach});
    });
    return true;
  }

  // Returns the number of pairs of keys that share a bin.
  template <class BinOf>
  FS_DEVICE u32 count_into(u32* bins, u32 share, u32 (&places)[kItems], BinOf bin_of) const {
    fill_in_block(bins, share * block_threads(), 0u);
    sync_block();
    u32 pairs = 0;
    stripe().for_each([&](int i) {
      const u32 bin = bin_of(i);
      const u32 arrival = atomic_add(bins + bin, 1u);
      places[i] = (bin << 16) + arrival;
      pairs += arrival;
    });
    return block_sum(pairs, crowding_partials_);
  }

  // Puts each bin's first slot above its count.
  FS_DEVICE void scan_bins(u32* bins, u32 share) const {
    u32* own = bins + thread_index() * share;
    u32 keys = 0;
    for (u32 i = 0; i < share; ++i) keys += own[i];
    u32 slot = block_exclusive_sum(keys, scan_partials_) << 16;
    for (u32 i = 0; i < share; ++i) {
      const u32 count = own[i];
      own[i] = slot + count;
      slot += count << 16;
    }
    sync_block();
  }

  // Leaves the records in order, each in a bin of its own.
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
      const int shift = bit_length(Word(varying & (Word(0) - varying))) - 1;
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
