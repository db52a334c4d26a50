// Streams entries past two bounds, and keeps those between them in shared memory.
//
// It also counts the kept entries into bins, so that a round which keeps too many leaves tighter
// bounds for the next. That is a radix select, and bounds the work whatever the keys are.
#pragma once

#include "routes/select/job.cuh"
#include "routes/select/window.cuh"

namespace fastsort::selection {

// Entries from `floor` to the window's end are kept. The window holds the last one that is wanted.
template <class Word>
struct Bounds {
  IndexedKey<Word> floor;
  Window<Word> window;
};

constexpr int kMostBinBits = 10;

// What a round has seen. Blocks that share a row add theirs up.
template <class Word>
struct alignas(16) Counts {
  u32 bins[1 << kMostBinBits];
  Word inverted_least;  // Of the keys in the window.
  Word greatest;
  u32 below;  // The floor.
  u32 kept;
  u32 before_window;  // Of the kept.
  u32 nans;
  u32 listed;  // By a team, in global memory.
};

template <class Word>
class Sieve {
  using Item = IndexedKey<Word>;
  static constexpr int kItems = kSiftItems<Word>;
  static constexpr int kListItems = kItems / 2;
  using RowStripe = Stripe<kItems>;

  // A bit for each of a thread's entries.
  struct Marks {
    u32 below = 0;
    u32 kept = 0;

    FS_DEVICE void add(Marks batch, u32 shift) {
      below |= batch.below << shift;
      kept |= batch.kept << shift;
    }
  };

 public:
  struct Shared {
    Bounds<Word>* bounds;
    u32* partials;
    Counts<Word>* counts;

    template <class Arena>
    FS_HOST_DEVICE explicit Shared(Arena& arena)
        : bounds(arena.template take<Bounds<Word>>(1)),
          partials(arena.template take<u32>(kWarpSize)),
          counts(arena.template take<Counts<Word>>(1)) {}
  };

  FS_DEVICE Sieve(const Shared& shared, EntryArrays<Item> stage, u32 capacity)
      : bounds_(*shared.bounds),
        counts_(*shared.counts),
        partials_(shared.partials),
        stage_(stage),
        capacity_(capacity) {}

  // A block has four bins for each thread, or fewer.
  static FS_DEVICE int bin_bits() { return min(bit_length(block_threads()) + 1, kMostBinBits); }
  static FS_DEVICE bool owns_bins() { return 4 * thread_index() < 1u << bin_bits(); }

  // Barriers must come before and after.
  FS_DEVICE void clear() const {
    if (owns_bins()) own_bins() = {};
    if (thread_index() == 0) {
      counts_.inverted_least = counts_.greatest = 0;
      counts_.below = counts_.kept = counts_.before_window = counts_.nans = 0;
    }
  }

  // Ends with a barrier.
  FS_DEVICE void sift_row(const Job& job, const Row& row, u32 begin, u32 end) const {
    const KeyOrder<Word> order(job.key);
    const i64 step = job.rows.source.step;
    const u32 stride = block_threads() * kItems;
    u32 below = 0;
    u32 nans = 0;
    FS_NO_UNROLL
    for (u32 first = begin + warp_index() * RowStripe::kWarpKeys; first < end;
         first += kWarpSize / kItems * stride) {
      Marks marks;
      FS_NO_UNROLL
      for (u32 at = first, shift = 0; at < end && shift < kWarpSize;
           at += stride, shift += kItems) {
        const RowStripe stripe(end - at, 0);
        Word keys[kItems];
        load_key_stripe(keys, job.source.keys, job.key.bytes, row.source + at * step, step, stripe);
        order.apply(keys);
        if (job.wanted.counts_nans()) {
          FS_UNROLL
          for (const Word key : keys) nans += order.is_nan(key);
        }
        marks.add(mark_keys(keys, at, stripe), shift);
      }
      below += count_ones(marks.below);
      // Most keys are not kept, so it costs less to read the others again than to hold them all.
      keep(marks.kept, [&](auto place) {
        FS_NO_UNROLL
        for (u32 bits = marks.kept; bits;) {
          const u32 bit = bit_length(bits) - 1;
          bits ^= 1u << bit;
          const u32 index = first + bit / kItems * stride + bit % kItems * kWarpSize + lane_index();
          place({order.of(job.bits_at<Word>(row, index)), index, {}});
        }
      });
    }
    add_from_warp(counts_.nans, nans);
    add_from_warp(counts_.below, below);
    sync_block();
  }

  // The list may be the stage. Ends with a barrier.
  FS_DEVICE void sift_list(EntryArrays<Item> list, u32 begin, u32 end) const {
    u32 below = 0;
    FS_NO_UNROLL
    for (u32 first = begin; first < end; first += block_threads() * kListItems) {
      const Stripe<kListItems> stripe(end - first);
      Item items[kListItems]{};
      stripe.for_each([&](int i) { items[i] = list.get(first + stripe.position(i)); });
      if (list.first == stage_.first) sync_block();
      if (stripe.warp_keys <= 0) continue;
      const Marks marks = mark([&](int i) { return items[i]; }, stripe);
      below += count_ones(marks.below);
      keep(marks.kept, [&](auto place) {
        FS_UNROLL
        for (int i = 0; i < kListItems; ++i) {
          if (marks.kept >> i & 1) place(items[i]);
        }
      });
    }
    add_from_warp(counts_.below, below);
    sync_block();
  }

  FS_DEVICE u32 staged() const { return min(counts_.kept, capacity_); }

  // Those that did not fit were counted as they came. A barrier must follow.
  FS_DEVICE void count_staged() const {
    const u32 length = staged();
    if (warp_index() * kWarpSize >= length) return;
    count([&](auto count_one) {
      FS_NO_UNROLL
      for (u32 slot = thread_index(); slot < length; slot += block_threads()) {
        count_one(stage_.get(slot));
      }
    });
  }

  // Shrinks the window to the bin of the kept entry with this rank among them. Ends with a barrier.
  FS_DEVICE void narrow(u32 rank, u32 length, bool raises_floor) const {
    const WindowBins<Word> bins(bounds_.window, bin_bits());
    const Quad own = owns_bins() ? own_bins() : Quad{};
    u32 before =
        counts_.before_window +
        block_exclusive_sum(own.words[0] + own.words[1] + own.words[2] + own.words[3], partials_);
    u32 found = 4;
    FS_UNROLL
    for (u32 i = 0; i < 4; ++i) {
      if (rank - before < own.words[i]) found = i;
      before += own.words[i];
    }
    if (found < 4) {
      const Range<Word> keys{Word(~counts_.inverted_least), counts_.greatest};
      bounds_.window = bins.window_of(4 * thread_index() + found, keys, length);
      if (raises_floor) bounds_.floor = bounds_.window.low;
    }
    sync_block();
  }

 private:
  FS_DEVICE Quad& own_bins() const { return reinterpret_cast<Quad*>(counts_.bins)[thread_index()]; }

  static FS_DEVICE void add_from_warp(u32& total, u32 own) {
    own = warp_sum(own);
    if (lane_index() == 0) atomic_add(&total, own);
  }

  template <int N, class EntryOf>
  FS_DEVICE Marks mark(EntryOf entry_of, Stripe<N> stripe) const {
    const Item floor = bounds_.floor;
    const Item high = bounds_.window.high;
    const u32 held = stripe.held_items();
    const u32 below = bits_where<N>([&](int i) { return entry_of(i).precedes(floor); });
    const u32 above = bits_where<N>([&](int i) { return high.precedes(entry_of(i)); });
    return {held & below, held & ~below & ~above};
  }

  // Most batches lie wholly to one side of each bound's index, and need only compare their keys.
  FS_DEVICE Marks mark_keys(const Word (&keys)[kItems], u32 first, RowStripe stripe) const {
    const Item floor = bounds_.floor;
    const Item high = bounds_.window.high;
    const Word least = floor.key + (first < floor.index);
    const Word greatest = high.key - (first > high.index);
    if (!stripe.is_full() || floor.index - first - 1 < RowStripe::kWarpKeys ||
        high.index - first < RowStripe::kWarpKeys || least < floor.key || greatest > high.key) {
      return mark([&](int i) { return Item{keys[i], first + stripe.position(i), {}}; }, stripe);
    }
    const u32 reached = bits_where<kItems>([&](int i) { return keys[i] >= least; });
    return {reached ^ ((1u << kItems) - 1),
            reached & bits_where<kItems>([&](int i) { return keys[i] <= greatest; })};
  }

  // `for_each_kept` calls its argument with an entry for each bit of `kept`.
  template <class ForEachKept>
  FS_DEVICE void keep(u32 kept, ForEachKept for_each_kept) const {
    if (!ballot(kept)) return;
    const u32 own = count_ones(kept);
    const u32 through = warp_inclusive_sum(own);
    u32 end = 0;
    if (lane_index() == kWarpSize - 1) end = atomic_add(&counts_.kept, through);
    u32 slot = shuffle(end, kWarpSize - 1) + through - own;
    if (!ballot(slot + own > capacity_)) {
      return for_each_kept([&](const Item& item) { stage_.put(slot++, item); });
    }
    count([&](auto count_one) {
      for_each_kept([&](const Item& item) {
        slot < capacity_ ? stage_.put(slot, item) : count_one(item);
        ++slot;
      });
    });
  }

  // Calls `body`, in a whole warp, with a function that counts a kept entry.
  template <class Body>
  FS_DEVICE void count(Body body) const {
    const Window<Word> window = bounds_.window;
    const WindowBins<Word> bins(window, bin_bits());
    Range<Word> keys;
    body([&](const Item& item) {
      const bool inside = !item.precedes(window.low);
      atomic_add(inside ? counts_.bins + bins.bin(item) : &counts_.before_window, 1u);
      if (inside) keys.include(item.key);
    });
    const Word inverted_least = warp_max(Word(~keys.low));
    const Word greatest = warp_max(keys.high);
    if (lane_index() == 0) {
      atomic_max(&counts_.inverted_least, inverted_least);
      atomic_max(&counts_.greatest, greatest);
    }
  }

  Bounds<Word>& bounds_;
  Counts<Word>& counts_;
  u32* const partials_;
  const EntryArrays<Item> stage_;
  const u32 capacity_;
};

}  // namespace fastsort::selection
