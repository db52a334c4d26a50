// Sorts a block's entries in shared memory, by (key, index).
//
// Interpolation puts a few entries in each bin, which leaves every entry within a few slots of
// its own. Each thread then sorts a window of slots in registers, and overlapping windows are
// merged until all are in order. Crowded bins are split once more, and a merge sort bounds the
// worst case. Indices are distinct, so the result never depends on the order in which atomics land.
#pragma once

#include "block/bins.cuh"
#include "block/window.cuh"

namespace fastsort {

// N is odd, so that the threads' windows start in different banks.
template <class Item, int N, class Scale = Interpolation<typename Item::Word>>
class BlockSorter {
  using Word = typename Item::Word;
  static_assert(N % 2);
  // Keys alone have long windows, which put fuller bins in order at no extra cost.
  using Bins = BinsOf<Item::kHasIndex ? 3 : 1>;

 public:
  static constexpr int kItems = N;
  using OwnStripe = Stripe<kItems>;

  // What the arena hands out next may be used before `sort`, which overwrites it.
  template <class Arena>
  FS_HOST_DEVICE BlockSorter(Arena& arena, u32 threads)
      : scale_(arena.template take<Scale>(1)),
        key_partials_(arena.template take<Word>(2 * kWarpSize)),
        index_partials_(arena.template take<u32>(2 * kWarpSize)),
        sorted_(EntryArrays<Item>::take(arena.overlay(), threads * kItems + 1)),
        bins_(arena.rewind(), threads),
        pivots_(arena.template take<Word>(threads * kItems / kCrowd + 1)) {}

  // Takes ordered keys, at least one. In a warp that has any, items past the end must repeat one of
  // them. `length` is in shared memory, to spare a register. Ends with a barrier. `order` is for
  // a Scale that needs the keys' KeyOrder.
  template <class... Order>
  FS_DEVICE void sort(Item (&items)[kItems], const u32& length, const Order&... order) const {
    bins_.clear();
    Range<Word> range;
    OwnStripe(length).for_all([&](int i) { range.include(items[i].key); });
    range = block_range(range, key_partials_);
    const auto scale = Scale::over(range, key_bins(), order...);
    if (thread_index() == 0) *scale_ = scale;

    u32 bins[kItems];
    if (range.low != range.high) {
      scale.simplify([&](const auto& map) {
        FS_UNROLL
        for (int i = 0; i < kItems; ++i) bins[i] = map.bin(items[i].key) * Bins::kBytes;
      });
    } else if constexpr (Item::kHasIndex) {
      const auto by_index = spread_indices(items, length, key_bins());
      FS_UNROLL
      for (int i = 0; i < kItems; ++i) bins[i] = by_index.bin(items[i].index) * Bins::kBytes;
    } else {
      const OwnStripe stripe(length);
      stripe.for_all([&](int i) { sorted_.put(stripe.position(i), items[i]); });
      return sync_block();
    }
    bool crowded = count(bins, length, kSplitAbove);
    if (crowded) {
      split_bins(items, bins, length);
      crowded = count(bins, length, kMergeSortAbove);
    }
    // Without indices, a crowded bin is most often copies of one key, which are in order as they
    // are.
    const bool skips_bins = crowded && Item::kHasIndex;
    scatter(items, bins, length, skips_bins);

    sort_windows(length);
    while (skips_bins ||
           (merge_windows<kItems - kHalf>(kHalf, length) && merge_windows<kHalf>(0, length))) {
      if (crowded) return merge_sort(length);
    }
  }

  // The same, for distinct entries. Very few are sorted sooner by each counting those before it.
  FS_DEVICE void sort_few_or_many(Item (&items)[kItems], const u32& length) const {
    if (length > min(block_threads(), kMostCounted)) return sort(items, length);
    const OwnStripe stripe(length);
    stripe.for_each([&](int i) { sorted_.put(stripe.position(i), items[i]); });
    sync_block();
    const bool has_entry = thread_index() < length;
    const Item own = sorted_.get(has_entry ? thread_index() : 0);
    const u32 others = has_entry ? length : 0;
    u32 rank = 0;
    for (u32 slot = 0; slot < others; ++slot) rank += sorted_.get(slot).precedes(own);
    sync_block();
    if (has_entry) sorted_.put(rank, own);
    sync_block();
  }

  FS_DEVICE Item at(u32 slot) const { return sorted_.get(slot); }

 private:
  static constexpr u32 kMostCounted = 320;
  static constexpr u32 kHalf = kItems / 2;
  // Each merge of windows moves an entry by half a window, so these bound the number of merges.
  static constexpr u32 kSplitAbove = 5 * kHalf;
  static constexpr u32 kMergeSortAbove = 16 * kHalf;
  static constexpr u32 kCrowd = 8;  // The least bin that gets a pivot.
  // One in so many of a thread's entries may become a pivot, and in a large bin only the first
  // lanes' do, since their atomics queue.
  static constexpr int kItemsPerVote = 6;
  static constexpr u32 kLanesTimesSize = 4096;

  // A bin's first slot and size, in one register.
  struct Extent {
    static FS_DEVICE u32 of(u32 first, u32 size) { return first << 16 | size; }
    static FS_DEVICE u32 first(u32 extent) { return extent >> 16; }
    // Both the fraction and the slot that it gives are in 65,536ths.
    static FS_DEVICE u32 at(u32 extent, u32 fraction) {
      return (extent & 0xffff0000) + fraction * u16(extent);
    }
  };

  // After these, each lane has a bin for its items past the end, which then pad the last window.
  static FS_DEVICE u32 key_bins() { return Bins::size() - kWarpSize - 1; }

  FS_DEVICE Interpolation<u32> spread_indices(const Item (&items)[kItems], const u32& length,
                                              u32 bins) const {
    Range<u32> indices;
    OwnStripe(length).for_all([&](int i) { indices.include(items[i].index); });
    return Interpolation<u32>::over(block_range(indices, index_partials_), bins);
  }

  // Returns whether some bin holds more than `limit`.
  FS_DEVICE bool count(u32 (&bins)[kItems], const u32& length, u32 limit) const {
    const OwnStripe stripe(length);
    stripe.for_spare([&](int i) { bins[i] = (key_bins() + lane_index()) * Bins::kBytes; });
    stripe.for_all([&](int i) { bins_.count(bins[i]); });
    return block_any(bins_.scan(0) > limit);
  }

  // Gives each bin new bins in proportion to its entries. If keys repeat, half of those go to the
  // copies of one of its keys, the pivot, which spread over them by index.
  FS_DEVICE void split_bins(const Item (&items)[kItems], u32 (&bins)[kItems],
                            const u32& length) const {
    bool repeats = false;
    const OwnStripe stripe(length);
    stripe.for_all([&](int i) {
      const u32 first = bins_.first_slot(bins[i]);
      const u32 size = bins_.first_slot(bins[i] + Bins::kBytes) - first;
      bins[i] = Extent::of(first, size);
      if (i % kItemsPerVote == 0 && size >= kCrowd && lane_index() * size < kLanesTimesSize &&
          stripe.holds(i)) {
        repeats |= atomic_exchange(pivots_ + first / kCrowd, items[i].key) == items[i].key;
      }
    });
    repeats = block_any(repeats);
    bins_.clear();

    const Scale scale = *scale_;
    const u32 own_tie = thread_index() * kItems + length;
    const u32 bins_per_slot = (key_bins() << 16) / length;
    const auto move = [&](int i, u32 fraction) {
      bins[i] = multiply_high(Extent::at(bins[i], fraction), bins_per_slot) * Bins::kBytes;
    };
    if (repeats) {
      Interpolation<u32> by_index{};
      if constexpr (Item::kHasIndex) by_index = spread_indices(items, length, 0x7fff);
      OwnStripe(length).for_all([&](int i) {
        const Word key = items[i].key;
        const Word pivot = pivots_[Extent::first(bins[i]) / kCrowd];
        u32 among_copies = spread(own_tie + i) >> 17;
        if constexpr (Item::kHasIndex) among_copies = by_index.bin(items[i].index);
        move(i, scale.fraction(key) / 2 + (key == pivot ? among_copies : key < pivot ? 0 : 0x8000));
      });
    } else {
      scale.simplify([&](const auto& map) {
        OwnStripe(length).for_all([&](int i) { move(i, map.fraction(items[i].key)); });
      });
    }
    sync_block();
  }

  FS_DEVICE void scatter(Item (&items)[kItems], u32 (&slots)[kItems], const u32& length,
                         bool skips_bins) const {
    const OwnStripe stripe(length);
    if (skips_bins) {
      // The lanes' atomics would queue at the crowded bins, and the merge sort takes any order.
      stripe.for_all([&](int i) { slots[i] = stripe.position(i); });
    } else {
      stripe.for_all([&](int i) { slots[i] = bins_.take_slot(slots[i]); });
    }
    stripe.for_spare([&](int i) { items[i] = Item::last(); });
    sync_block();
    stripe.for_all([&](int i) { sorted_.put(slots[i], items[i]); });
    sync_block();
  }

  FS_DEVICE void load_window(Item (&items)[kItems], u32 begin) const {
    FS_UNROLL
    for (int i = 0; i < kItems; ++i) items[i] = sorted_.get(begin + i);
  }

  FS_DEVICE void store_window(const Item (&items)[kItems], u32 begin) const {
    FS_UNROLL
    for (int i = 0; i < kItems; ++i) sorted_.put(begin + i, items[i]);
  }

  FS_DEVICE void sort_windows(const u32& length) const {
    const u32 begin = thread_index() * kItems;
    if (begin < length) {
      Item items[kItems];
      load_window(items, begin);
      sort_in_registers<0, kItems>(items);
      store_window(items, begin);
    }
    sync_block();
  }

  // Each window is sorted on either side of `Middle`. Returns whether any was out of order there.
  template <int Middle>
  FS_DEVICE bool merge_windows(u32 offset, const u32& length) const {
    const u32 begin = thread_index() * kItems + offset;
    const u32 middle = begin + Middle;
    const bool merges = middle < length && sorted_.get(middle).precedes(sorted_.get(middle - 1));
    if (merges) {
      Item items[kItems];
      load_window(items, begin);
      merge_in_registers<0, Middle, kItems>(items);
      store_window(items, begin);
    }
    return block_any(merges);
  }

  // From sorted windows. Each thread finds where its window's part of a merge begins.
  FS_DEVICE void merge_sort(const u32& length) const {
    const u32 begin = thread_index() * kItems;
    FS_NO_UNROLL
    for (u32 windows = 1; windows * kItems < length; windows *= 2) {
      const u32 first = (thread_index() & -(2 * windows)) * kItems;
      const u32 middle = first + windows * kItems;
      const u32 end = min(middle + windows * kItems, divide_up(length, u32(kItems)) * kItems);
      const bool merges = begin < end && middle < end;
      Item items[kItems]{};
      if (merges) {
        u32 left = merge_path(first, middle, end, begin);
        u32 right = middle + begin - left;
        Item left_item = sorted_.get(left);
        Item right_item = sorted_.get(right);
        FS_UNROLL
        for (Item& item : items) {
          const bool from_right = left == middle || (right < end && right_item.precedes(left_item));
          item = Item::choose(from_right, right_item, left_item);
          const Item next = sorted_.get(from_right ? ++right : ++left);
          left_item = Item::choose(from_right, left_item, next);
          right_item = Item::choose(from_right, next, right_item);
        }
      }
      sync_block();
      if (merges) store_window(items, begin);
      sync_block();
    }
  }

  // The first slot of the left run that merges to `target` or later.
  FS_DEVICE u32 merge_path(u32 first, u32 middle, u32 end, u32 target) const {
    u32 low = target - first > end - middle ? target - (end - middle) : first;
    u32 high = min(target, middle);
    while (low < high) {
      const u32 left = (low + high) / 2;
      if (sorted_.get(middle + target - left - 1).precedes(sorted_.get(left))) {
        high = left;
      } else {
        low = left + 1;
      }
    }
    return low;
  }

  // Read back from here, it keeps the compiler from holding each key's product in a register.
  Scale* scale_;
  Word* key_partials_;
  u32* index_partials_;
  EntryArrays<Item> sorted_;
  Bins bins_;
  Word* pivots_;  // Never cleared: any word will do as a pivot.
};

}  // namespace fastsort
