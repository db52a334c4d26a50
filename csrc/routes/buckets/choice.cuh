// From a segment's sorted sample to its splitters, and the table of cells that finds them.
#pragma once

#include "routes/buckets/splitters.cuh"

namespace fastsort::buckets {

struct ChoiceShared {
  u64* gap_partials;
  u32* run_partials;
  u32* finding_partials;
  u32* step_partials;
  u16* splitter_cells;

  template <class Arena>
  FS_HOST_DEVICE ChoiceShared(Arena& arena, u32 most_buckets)
      : gap_partials(arena.template take<u64>(kWarpSize)),
        run_partials(arena.template take<u32>(2 * kWarpSize)),
        finding_partials(arena.template take<u32>(kWarpSize)),
        step_partials(arena.template take<u32>(kWarpSize)),
        splitter_cells(arena.template take<u16>(most_buckets)) {}
};

template <class Sorter>
class SplitterChoice {
  using Item = decltype(std::declval<Sorter>().at(0));
  using Word = typename Item::Word;

 public:
  FS_DEVICE SplitterChoice(const Level& level, const ChoiceShared& shared, const Sorter& sorted,
                           u32 samples, Task::Segment& segment)
      : level_(level),
        shared_(shared),
        sorted_(sorted),
        segment_(segment),
        samples_(samples),
        splitters_(segment.buckets - 1),
        half_bucket_(samples / segment.buckets / 2) {}

  // Completes the segment's description. Ends with a barrier.
  FS_DEVICE void write() const {
    const TieCells tie_cells = map_ties();
    const KeyCells key_cells = map_keys(segment_.cells - tie_cells.cells);
    const u32 findings = write_splitters(
        [&](Item item) { return key_cells.cell(item.key) + tie_cells.cell(item.key, item.index); });
    write_cells(findings & kCrowdsCell);
    const u32 first_step = findings & kCrowdsCell ? find_first_step() : 0;
    if (thread_index() == 0) {
      segment_.first_step = u16(first_step);
      segment_.compares_ties = u16(findings & kRepeats);
      segment_.key_cells = key_cells;
      segment_.tie_cells = tie_cells;
    }
    sync_block();
  }

 private:
  static constexpr u32 kCrowdsCell = 1;
  static constexpr u32 kRepeats = 2;
  static constexpr u32 kFrequent = 4;  // The least splitters of a key that gets cells for its ties.

  FS_DEVICE Item sample(u32 number) const { return sorted_.at(min(number, samples_ - 1)); }
  FS_DEVICE u32 sample_of(u32 splitter) const {
    return ((splitter + 1) * samples_ - 1) / (splitters_ + 1);
  }
  FS_DEVICE Item splitter(u32 number) const { return sample(sample_of(number)); }

  // For a key that has far more splitters than any other. With several, the search stays as long.
  FS_DEVICE TieCells map_ties() const {
    u32 repeated = 0;
    u32 longest = 0;  // A run's length above its first splitter.
    for (u32 first = thread_index(); first + kFrequent <= splitters_; first += block_threads()) {
      const Word key = splitter(first).key;
      if (splitter(first + kFrequent - 1).key != key) continue;
      ++repeated;
      u32 last = first;
      for (u32 step = 1u << bit_length(splitters_); step /= 2;) {
        if (last + step < splitters_ && splitter(last + step).key == key) last += step;
      }
      longest = max(longest, (last + 1 - first) << 16 | first);
    }
    longest = block_max(longest, shared_.run_partials);
    if (!longest) return {};
    const u32 run = longest >> 16;
    if (2 * block_sum(repeated, shared_.run_partials + kWarpSize) > 3 * run) return {};

    // The copies reach about a bucket beyond the outer splitters.
    const Item first = splitter(u16(longest));
    const Item last = splitter(u16(longest) + run - 1);
    const u32 bucket = (last.index - first.index) / (run - 1);
    TieCells map{first.key, segment_.cells * run / (splitters_ + 1),
                 first.index - min(bucket, first.index), last.index + min(bucket, ~last.index), 0};
    map.multiplier = spread_over(map.cells, map.high - map.low);
    return map;
  }

  FS_DEVICE KeyCells map_keys(u32 cells) const {
    KeyCells map{sample(half_bucket_).key, sample(samples_ - 1 - half_bucket_).key, 0, 0, 0, 0};
    map.shift = max(bit_length(Word(map.high - map.low)) - 32, 0);
    const u32 span = map.offset(Word(map.high));
    u64 widest = 0;  // A gap's width above its beginning.
    for (u32 i = thread_index(); i <= splitters_; i += block_threads()) {
      const u32 begin = i ? map.offset(splitter(i - 1).key) : 0;
      widest = max(widest, u64(map.offset(splitter(i).key) - begin) << 32 | begin);
    }
    widest = block_max(widest, shared_.gap_partials);
    // The keys in the gap keep a cell apart from the splitters on either side.
    const u32 width = u32(widest >> 32);
    const u32 margin = min((span - width) / cells * 2 + 2, width / 2);
    map.gap_begin = u32(widest) + margin;
    map.gap_end = u32(widest) + width - margin;
    map.multiplier = spread_over(cells, map.without_gap(span));
    return map;
  }

  // Returns what a search of them must allow for.
  template <class CellOf>
  FS_DEVICE u32 write_splitters(CellOf cell_of) const {
    u32 findings = 0;
    for (u32 i = thread_index(); i <= splitters_; i += block_threads()) {
      Item item = Item::last();
      u32 cell = segment_.cells;
      if (i < splitters_) {
        const u32 number = sample_of(i);
        item = sample(number);
        cell = cell_of(item);
        // With no search, the rest of a splitter's cell joins the bucket below, and with no ties
        // the rest of its copies do. Either is fine for a small part of a bucket.
        if (cell_of(sample(number + half_bucket_)) == cell) findings |= kCrowdsCell;
        if (sample(number + half_bucket_ / 2).key == item.key) findings |= kRepeats;
      }
      shared_.splitter_cells[i] = u16(cell);
      static_cast<Word*>(level_.splitter_keys)[segment_.first_splitter + i] = item.key;
      level_.splitter_ties[segment_.first_splitter + i] = item.index;
    }
    return block_or(findings, shared_.finding_partials);
  }

  // A few lanes fill the cells from after one splitter's to the next one's.
  FS_DEVICE void write_cells(bool searches) const {
    constexpr u32 kLanes = 8;
    u16* cells = level_.cells + segment_.first_cell;
    for (u32 i = thread_index() / kLanes; i < segment_.buckets; i += block_threads() / kLanes) {
      const u32 own = shared_.splitter_cells[i];
      const u32 first = i ? shared_.splitter_cells[i - 1] + 1 : 0;
      const u32 end = min(own + 1, segment_.cells);
      FS_NO_UNROLL
      for (u32 cell = first + thread_index() % kLanes; cell < end; cell += kLanes) {
        cells[cell] = u16(i * Cell::kSplitter + (searches && cell == own ? Cell::kSearches : 0));
      }
    }
  }

  // The largest power of two of splitters that share a cell.
  FS_DEVICE u32 find_first_step() const {
    const u16* cells = shared_.splitter_cells;
    u32 step = 1;
    for (u32 i = thread_index(); i < segment_.buckets; i += block_threads()) {
      while (i + 2 * step <= segment_.buckets && cells[i + 2 * step - 1] == cells[i]) step *= 2;
    }
    return block_max(step, shared_.step_partials);
  }

  const Level& level_;
  const ChoiceShared& shared_;
  const Sorter& sorted_;
  Task::Segment& segment_;
  const u32 samples_;
  const u32 splitters_;
  const u32 half_bucket_;  // In samples.
};

}  // namespace fastsort::buckets
