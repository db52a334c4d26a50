// How several blocks share the rounds of one row.
//
// Blocks draw tickets that run through the parts of one round and on into the next. The block that
// finishes a round's last part decides the next round, or ends them and goes on alone. A block only
// waits for lower tickets, which running blocks hold.
#pragma once

#include "routes/select/sieve.cuh"

namespace fastsort::selection {

enum class Source : u32 { kRow, kLongList, kShortList, kStage };

// What a round sifts, and for which entry.
struct Round {
  Source source;
  u32 length;   // Of the source.
  u32 skipped;  // The row's entries that precede all of the source's.
  u32 rank;     // Of the last entry that is wanted; known after the first round.
  u32 number;
};

// In global memory, for each row. The kernel that takes the sample prepares it.
template <class Word>
struct Board {
  Counts<Word> counts;
  Bounds<Word> bounds;
  Round round;
  u32 next_ticket;
  u32 finished_parts;
  u32 open_round;
  // The sample leaves one or the other.
  Bounds<Word> first_bounds;
  IndexedKey<Word> minima[kMostGroups * kWarpSize];

  FS_DEVICE void clear() {
    fill_in_block(reinterpret_cast<Quad*>(&counts), sizeof(counts) / sizeof(Quad), Quad{});
    if (thread_index() == 0) next_ticket = finished_parts = open_round = 0;
  }
};

template <class Word>
struct TeamJob {
  Board<Word>* boards;
  // The first round keeps its entries in the one, and later rounds in the other.
  EntryArrays<IndexedKey<Word>> long_lists;
  EntryArrays<IndexedKey<Word>> short_lists;
};

template <class Word>
class Team {
 public:
  FS_DEVICE Team(Board<Word>& board, Divisor parts) : board_(board), parts_(parts) {}

  FS_DEVICE u32 draw_ticket() const { return atomic_add(&board_.next_ticket, 1u); }

  // In one thread. Returns the part; or `parts` if the rounds are over.
  FS_DEVICE u32 wait_for_part(u32 ticket, Round& round, Bounds<Word>& bounds) const {
    const u32 number = parts_.floor(ticket);
    if (number != round.number) {
      u32 open;
      while ((open = load_relaxed(&board_.open_round)) < number) spin_pause();
      if (open == kOver) return parts_.value;
      fence_device();
      round = board_.round;
      bounds = board_.bounds;
    }
    return ticket - number * parts_.value;
  }

  // In one thread. Returns the first of as many slots of the round's list.
  FS_DEVICE u32 reserve(u32 staged, u32 kept) const {
    atomic_add(&board_.counts.kept, kept);
    return atomic_add(&board_.counts.listed, staged);
  }

  // Adds the block's counts to the team's. If that ends the round, takes the team's in their place,
  // and returns true. Follows a barrier, and ends with one.
  FS_DEVICE bool report(Counts<Word>& own, u32 number) const {
    Counts<Word>& all = board_.counts;
    const u32 bins = 1u << Sieve<Word>::bin_bits();
    for (u32 bin = thread_index(); bin < bins; bin += block_threads()) {
      if (own.bins[bin]) atomic_add(all.bins + bin, own.bins[bin]);
    }
    if (thread_index() == 0) {
      atomic_max(&all.inverted_least, own.inverted_least);
      atomic_max(&all.greatest, own.greatest);
      atomic_add(&all.below, own.below);
      atomic_add(&all.before_window, own.before_window);
      atomic_add(&all.nans, own.nans);
    }
    sync_block();
    if (!block_any(thread_index() == 0 && finishes_round(number))) return false;
    for (u32 quad = thread_index(); quad < sizeof(all) / sizeof(Quad); quad += block_threads()) {
      reinterpret_cast<Quad*>(&own)[quad] = reinterpret_cast<Quad*>(&all)[quad];
      reinterpret_cast<Quad*>(&all)[quad] = {};
    }
    sync_block();
    return true;
  }

  // In one thread, after a barrier.
  FS_DEVICE void open(const Round& round, const Bounds<Word>& bounds) const {
    board_.round = round;
    board_.bounds = bounds;
    fence_device();
    store_relaxed(&board_.open_round, round.number);
  }
  FS_DEVICE void dismiss() const { store_relaxed(&board_.open_round, kOver); }

 private:
  static constexpr u32 kOver = ~0u;

  FS_DEVICE bool finishes_round(u32 number) const {
    return add_between_fences(&board_.finished_parts, 1u) + 1 == (number + 1) * parts_.value;
  }

  Board<Word>& board_;
  const Divisor parts_;
};

}  // namespace fastsort::selection
