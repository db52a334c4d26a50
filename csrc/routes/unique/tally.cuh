// Fills a tally, and reads the inverse back out of it.
#pragma once

#include "core/enqueue.cuh"
#include "routes/unique/table.cuh"

namespace fastsort {

// A direct-mapped cache of the table. The first key to reach a slot owns it, which frequent keys
// nearly always do, so they never contend in global memory.
struct TallyShared {
  static constexpr u32 kSlots = 4096;
  static constexpr u32 kFree = ~0u;

  u64* lowest;
  u32* owners;
  u32* counts;
  u32* inverted_first_positions;

  template <class Arena>
  FS_HOST_DEVICE explicit TallyShared(Arena& arena)
      : lowest(arena.template take<u64>(1)),
        owners(arena.template take<u32>(kSlots)),
        counts(arena.template take<u32>(kSlots)),
        inverted_first_positions(arena.template take<u32>(kSlots)) {}
};

template <class Word>
class TallyBlock {
 public:
  FS_DEVICE explicit TallyBlock(const Tally& tally)
      : tally_(tally), shared_(carve_shared<TallyShared>()) {}

  FS_DEVICE void run() const {
    if (has_overflowed()) return;
    if (thread_index() == 0) *shared_.lowest = tally_.lowest<Word>();
    const i64 tiles = divide_up(tally_.length, i64(kTallyTile));
    const i64 end = min(tiles * (block_index() + 1) / grid_blocks() * kTallyTile, tally_.length);
    for (i64 begin = tiles * block_index() / grid_blocks() * kTallyTile; begin < end;
         begin += kStretch) {
      clear_cache();
      if (has_overflowed()) return;
      if (!count_stretch(begin, u32(min(end - begin, kStretch)))) {
        if (thread_index() == 0) store_relaxed(tally_.overflowed, 1u);
        return;
      }
      flush(begin);
    }
  }

 private:
  // The cache starts afresh this often, so that a key that turns frequent late still gets a slot.
  static constexpr i64 kStretch = 32 * kTallyTile;

  FS_DEVICE bool has_overflowed() const {
    return block_any(thread_index() == 0 && load_relaxed(tally_.overflowed));
  }

  FS_DEVICE void clear_cache() const {
    fill_in_block(shared_.owners, TallyShared::kSlots, TallyShared::kFree);
    fill_in_block(shared_.counts, TallyShared::kSlots, 0u);
    fill_in_block(shared_.inverted_first_positions, TallyShared::kSlots, 0u);
  }

  // Returns false, in all threads, if a key lies outside the table.
  FS_DEVICE bool count_stretch(i64 begin, u32 keys) const {
    const Word lowest = Word(*shared_.lowest);
    for (u32 tile = 0; tile < keys; tile += kTallyTile) {
      const Stripe<kTallyItems> stripe(min(keys - tile, kTallyTile));
      Word entries[kTallyItems];
      tally_.load_entries(entries, begin + tile, stripe, lowest);
      bool outside = false;
      u32 misses = 0;
      u32 unowned = 0;
      stripe.for_each([&](int i) {
        outside |= entries[i] >= tally_.entries;
        const u32 slot = u32(entries[i]) % TallyShared::kSlots;
        const u32 owner = shared_.owners[slot];
        if (owner == u32(entries[i])) {
          atomic_add(shared_.counts + slot, 1u);
        } else {
          misses |= 1 << i;
          if (owner == TallyShared::kFree) unowned |= 1 << i;
        }
      });
      // Owners change only between these barriers, so reading them above is no race.
      if (block_any(outside || unowned)) {
        if (block_any(outside)) return false;
        stripe.for_each([&](int i) {
          if (unowned >> i & 1 && claim(u32(entries[i]), tile + stripe.position(i))) {
            misses ^= 1 << i;
          }
        });
        sync_block();
      }
      if (!ballot(misses)) continue;
      FS_UNROLL
      for (int i = 0; i < kTallyItems; ++i) {
        count_misses(misses >> i & 1, u32(entries[i]), begin + tile + stripe.position(i));
      }
    }
    return true;
  }

  // Counts the key if it gets the slot. Its first position lies in the tile in which it does.
  FS_DEVICE bool claim(u32 entry, u32 position) const {
    const u32 slot = entry % TallyShared::kSlots;
    const u32 owner = atomic_compare_swap(shared_.owners + slot, TallyShared::kFree, entry);
    if (owner != entry && owner != TallyShared::kFree) return false;
    atomic_add(shared_.counts + slot, 1u);
    if (tally_.inverted_first_positions) {
      atomic_max(shared_.inverted_first_positions + slot, ~position);
    }
    return true;
  }

  // Lanes that miss with the same key as the first such lane share one atomic.
  FS_DEVICE void count_misses(bool missed, u32 entry, i64 position) const {
    const u32 lanes = ballot(missed);
    if (!lanes) return;
    const u32 leader = lowest_bit(lanes);
    const bool follows = entry == shuffle(entry, leader);
    const u32 followers = count_ones(ballot(missed && follows));
    if (lane_index() == leader || (missed && !follows))
      add(entry, follows ? followers : 1, position);
  }

  FS_DEVICE void add(u32 entry, u32 count, i64 first_position) const {
    atomic_add(tally_.counts + entry, u64(count));
    if (tally_.inverted_first_positions) {
      atomic_max(tally_.inverted_first_positions + entry, ~u64(first_position));
    }
  }

  // Each thread flushes the slots that it clears, so no barrier need follow.
  FS_DEVICE void flush(i64 begin) const {
    for (u32 slot = thread_index(); slot < TallyShared::kSlots; slot += block_threads()) {
      if (!shared_.counts[slot]) continue;
      add(shared_.owners[slot], shared_.counts[slot],
          begin + ~shared_.inverted_first_positions[slot]);
    }
  }

  const Tally& tally_;
  const TallyShared shared_;
};

struct OpenJob {
  Tally tally;
  SearchState* state;
  // What follows the state in the workspace, and starts at zero.
  Quad* hints;
  u32 hint_quads;
  u32 table_quads;
};

// Every block looks at the same few keys. If they do not fit, the table need not be cleared.
template <class Word>
FS_KERNEL(kTallyThreads, kTallyBlocks)
open_tally_kernel(FS_PARAMETER OpenJob job) {
  const Tally& tally = job.tally;
  const Column& column = tally.column;
  const i64 position = tally.length / kWarpSize * lane_index();
  const Word key = KeyOrder<Word>(column.key).of(key_at<Word>(column, position));
  const bool overflows = ballot(key - tally.lowest<Word>() >= tally.entries);
  if (grid_thread_index() == 0) *job.state = {0, overflows};
  fill_in_grid(job.hints, job.hint_quads + (overflows ? 0 : job.table_quads), Quad{});
}

template <class Word>
FS_KERNEL(kTallyThreads, kTallyBlocks)
tally_kernel(FS_PARAMETER Tally tally) {
  TallyBlock<Word>(tally).run();
}

struct LookUpJob {
  Tally tally;
  i64* inverse;
};

template <class Word>
FS_KERNEL(kTallyThreads, kTallyBlocks)
look_up_kernel(FS_PARAMETER LookUpJob job) {
  const Tally& tally = job.tally;
  if (!tally.holds()) return;
  const Word lowest = shuffle(lane_index() == 0 ? tally.lowest<Word>() : 0, 0);
  for (i64 begin = i64(block_index()) * kTallyTile; begin < tally.length;
       begin += i64(grid_blocks()) * kTallyTile) {
    const Stripe<kTallyItems> stripe(u32(min(tally.length - begin, i64(kTallyTile))));
    Word entries[kTallyItems];
    tally.load_entries(entries, begin, stripe, lowest);
    stripe.for_each([&](int i) { entries[i] = Word(tally.counts[entries[i]]); });
    stripe.for_each([&](int i) { job.inverse[begin + stripe.position(i)] = i64(entries[i]); });
  }
}

}  // namespace fastsort
