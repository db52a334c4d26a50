// Finds a key's bucket: the number of splitters that precede it.
//
// The range of the splitters is cut into equal cells. A table gives the splitters before each cell,
// and only keys whose cell holds some go on to a binary search. Smooth keys need one step of it.
#pragma once

#include "routes/buckets/job.cuh"

namespace fastsort::buckets {

// An entry of the table: the splitters before the cell, as the offset of a 32-bit word.
struct Cell {
  static constexpr u32 kSplitter = sizeof(u32);
  static constexpr u32 kSearches = 1;  // Set if the cell holds a splitter.
};

// A copy of one segment's splitters in shared memory. Sentinels follow, as far as a search may
// look.
template <class Word>
class Splitters {
 public:
  template <class Arena>
  FS_HOST_DEVICE explicit Splitters(Arena& arena)
      : cells_(arena.template take<u16>(kMostCells)),
        keys_(arena.template take<Word>(2 * kMostBuckets)),
        ties_(arena.template take<u32>(2 * kMostBuckets)) {}

  // A barrier must follow.
  FS_DEVICE void load(const Level& level, const Task::Segment& segment) const {
    constexpr u32 kQuadCells = sizeof(Quad) / sizeof(u16);
    static_assert(kMostCells <= kQuadCells * kTileThreads);
    const u32 thread = thread_index();
    const bool loads_cells = thread * kQuadCells < segment.cells;
    Quad cells{};
    if (loads_cells) {
      cells =
          *reinterpret_cast<const Quad*>(level.cells + segment.first_cell + thread * kQuadCells);
    }
    const u32 searched = segment.first_step ? segment.buckets + segment.first_step : 0;
    FS_NO_UNROLL
    for (u32 i = thread; i < searched; i += kTileThreads) {
      const u32 splitter = segment.first_splitter + min(i, segment.buckets - 1);
      const u32 tie = level.splitter_ties[splitter];
      keys_[i] = static_cast<const Word*>(level.splitter_keys)[splitter];
      ties_[i] = tie;
    }
    if (loads_cells) reinterpret_cast<Quad*>(cells_)[thread] = cells;
  }

  // Gives each item's bucket, times Cell::kSplitter.
  template <class Item, int N, class TieOf>
  FS_DEVICE void classify(const Item (&items)[N], u32 (&found)[N], const Task::Segment& segment,
                          TieOf tie_of) const {
    const KeyCells key_cells = segment.key_cells;
    FS_UNROLL
    for (int i = 0; i < N; ++i) found[i] = key_cells.cell(items[i].key);
    if (segment.tie_cells.cells) {
      const TieCells tie_cells = segment.tie_cells;
      FS_UNROLL
      for (int i = 0; i < N; ++i) found[i] += tie_cells.cell(items[i].key, tie_of(i));
    }
    FS_UNROLL
    for (u32& cell : found) cell = cells_[cell];
    if (!segment.first_step) return;

    const auto search = [&](auto precedes) {
      // Lanes with nothing to search all read a sentinel, so loads seldom meet in a bank.
      const u32 idle = (segment.buckets - 1) * Cell::kSplitter + Cell::kSearches;
      FS_NO_UNROLL
      for (u32 step = segment.first_step; step; step /= 2) {
        FS_UNROLL
        for (int i = 0; i < N; ++i) {
          const u32 from = found[i] & Cell::kSearches ? found[i] : idle;
          if (precedes(step - 1, from, i)) found[i] += step * Cell::kSplitter;
        }
      }
    };
    if (segment.compares_ties) {
      search([&](u32 ahead, u32 from, int i) {
        const Record<Word, u32> splitter{at(keys_ + ahead, from), at(ties_ + ahead, from)};
        return precedes(splitter, {items[i].key, tie_of(i)});
      });
    } else {
      search([&](u32 ahead, u32 from, int i) { return at(keys_ + ahead, from) < items[i].key; });
    }
    FS_UNROLL
    for (u32& bucket : found) bucket &= ~Cell::kSearches;
  }

 private:
  template <class T>
  static FS_DEVICE T at(const T* array, u32 searching_cell) {
    constexpr u32 kScale = sizeof(T) / Cell::kSplitter;
    const u8* start = reinterpret_cast<const u8*>(array) - Cell::kSearches * kScale;
    return *reinterpret_cast<const T*>(start + searching_cell * kScale);
  }

  u16* cells_;
  Word* keys_;
  u32* ties_;
};

}  // namespace fastsort::buckets
