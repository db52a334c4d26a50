// A sample sort that moves each key once for each level, and once more to finish on chip.
//
// A level cuts each segment into tiles and sorts each tile by bucket, in place of a scatter: it
// needs no counts in advance and writes only whole sectors. A bucket is then one run from each
// tile, which the next kernel gathers. The first level's segments are the rows, and a later level's
// are the buckets of the one before. Splitters are (key, index) pairs from a sorted sample, so
// buckets are even whatever the keys are, and however often they repeat.
#pragma once

#include "block/bins.cuh"
#include "block/entries.cuh"
#include "core/enqueue.cuh"
#include "core/rows.cuh"
#include "core/run_hints.cuh"
#include "core/strata.cuh"
#include "routes/buckets/api.h"
#include "routes/buckets/cells.cuh"

namespace fastsort::buckets {

// Each of the first three is the gate of some kernels, open at 1.
struct State {
  u32 copy;           // The sample is in order.
  u32 buckets;        // The levels and the finish.
  u32 plain;          // Few digits vary, or a bucket has overflowed the finish.
  u32 reversed;       // With `copy`.
  u32 prefers_plain;  // With `copy`, for keys that are not in order after all.
  u32 lost_bits;      // Some key is a NaN or -0.0, which its ordered word does not give back.

  FS_DEVICE void open_sort(bool by_digits) { store_relaxed(by_digits ? &plain : &buckets, 1u); }
};

// For zeros and for NaNs: the keys that sort before them, and their own number.
struct alignas(16) TieCounts {
  u32 before[2];
  u32 tied[2];
};

// What an entry keeps between kernels. With a value, the levels keep equal keys in order, which
// costs less than moving an index too. The entry's slot in the buffer then serves as its index.
template <class Item>
using Stored = std::conditional_t<Item::kHasValue,
                                  Entry<typename Item::Word, None, typename Item::Value>, Item>;

// Entries in global memory: ordered keys, and indices that count through all rows.
struct Buffer {
  void* keys;
  void* others;
  // The first level keeps each entry in its tile, so it stores only how far it is from its index.
  i16* distances;

  // The first level packs nothing, so that it can borrow any outputs.
  template <class Item, bool kMayPack = true>
  FS_DEVICE EntryArrays<Item, kMayPack> entries() const {
    using Arrays = EntryArrays<Item, kMayPack>;
    return {static_cast<typename Arrays::First*>(keys),
            static_cast<typename Arrays::Second*>(others)};
  }
};

// Neighbouring buckets of one segment: the work of one block of the next kernel.
struct Group {
  u32 buckets;  // 0 in an unused slot.
  u32 offsets;  // Where its first bucket's offsets begin.
  u32 tiles;
  u32 begin;  // Of the segment.
};

// One run from each of several consecutive tiles.
struct alignas(16) Column {
  u32 tiles;
  u32 begins;  // Where the runs' offsets are.
  u32 ends;
  u32 tile_begin;  // The first entry of the first tile.
};

// What a block needs to partition a tile.
struct alignas(16) Task {
  struct Segment {
    u32 number;
    u32 begin;
    u32 end;
    u32 first_tile;
    u32 tiles;  // 0 in an unused slot.
    u32 buckets;
    u32 cells;
    u32 first_cell;
    u32 first_splitter;
    u32 offsets;
    u16 first_step;  // Of the search within a cell.
    u16 compares_ties;
    KeyCells key_cells;
    TieCells tie_cells;
    Column source;  // After the first level.
  } segment;
  // The part of the source that the tile takes, without the first `skipped` keys.
  u32 first_source_tile;
  u32 source_tiles;
  u32 skipped;
};

// A segment that begins at entry b and is number n takes slots from b / size + n, for tiles and for
// groups alike. That needs no scan, keeps neighbours together and leaves at most one slot unused.
// Listed rows come in any order, so their n is b over the least length of such a row.
struct Level {
  LevelPlan plan;
  Strata strata;  // Of the level's input.
  u32 segments;
  u32 tiles;
  u32 tiles_per_row;  // Where the segments are equal rows; otherwise 0.
  u32 group_slots;
  Task* tasks;  // For each equal row; otherwise for each tile, zeroed.
  void* splitter_keys;
  u32* splitter_ties;
  u16* cells;
  u16* offsets;   // For each segment: [bucket, and one more][tile], from the start of the tile.
  Group* groups;  // Zeroed, except that each equal row clears its own unused slots.
  Buffer sample;  // Of the level's input, left by the level before.
  Buffer output;
};

struct Job {
  Gate gate;
  KeyType key;
  BucketPlan plan;
  EqualRows rows;
  LongSpanList list;  // If it has spans, they are the rows, and there is one level.
  Records source;
  Records sink;
  RunHint* run_hints;
  State* state;
  Quad* zeroed;  // By the first kernel, which spares a memset.
  u32 zeroed_quads;
  Divisor tile_keys;
  // Levels that do not exist are zeroed.
  Level previous;
  Level level;
  Level next;

  FS_HOST_DEVICE bool is_vector() const { return rows.count == 1 && !list.spans; }
  FS_HOST_DEVICE bool is_first_level() const { return !previous.segments; }

  FS_DEVICE Column column_of(const Group& group, u32 first_bucket, u32 buckets) const {
    const u32 begins = group.offsets + first_bucket * group.tiles;
    return {group.tiles, begins, begins + buckets * group.tiles, group.begin};
  }
};

// Where a level keeps the order, a bucket has a bin for each warp. One more spreads them over
// banks.
constexpr u32 kBinsInOrder = kTileThreads / kWarpSize + 1;
constexpr u32 kMostBuckets = kTileThreads * Bins::kPerThread / 8 - 1;  // Of one segment.
constexpr u32 kMostBucketsInOrder = kTileThreads * Bins::kPerThread / kBinsInOrder - 1;

// Calls `body` with an entry of the plan's type.
template <class Body>
void with_entry_type(EntryType type, Body body) {
  with_word_type(type.key_bytes, [&](auto word) {
    using Word = decltype(word);
    if (type.value_bytes == 8) return body(Entry<Word, u32, u64>{});
    if (type.value_bytes == 4) return body(Entry<Word, u32, u32>{});
    if (type.has_index) return body(IndexedKey<Word>{});
    body(Entry<Word, None, None>{});
  });
}

// Copies a block's work into shared memory. Read from there, it takes no registers between uses.
template <class Work>
FS_DEVICE void fetch_work(Work* shared, const Work* global) {
  static_assert(sizeof(Work) / sizeof(u32) <= kFinishThreads);
  if (thread_index() < sizeof(Work) / sizeof(u32)) {
    reinterpret_cast<u32*>(shared)[thread_index()] =
        reinterpret_cast<const u32*>(global)[thread_index()];
  }
  sync_block();
}

Footprint partition_footprint(EntryType type);

void enqueue_choose(Queue& queue, const Job& job);
void enqueue_copy(Queue& queue, const Job& job);
void enqueue_partition(Queue& queue, const Job& job);
void enqueue_finish(Queue& queue, const Job& job);
void enqueue_restore(Queue& queue, const Job& job, TieCounts* counts);

}  // namespace fastsort::buckets
