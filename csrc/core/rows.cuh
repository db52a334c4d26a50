// Which keys are sorted together: equal rows that the host knows, or spans that a kernel listed.
#pragma once

#include "core/common.cuh"
#include "core/plan.h"

namespace fastsort {

struct Row {
  i64 source;  // The offset of the first key.
  i64 sink;
  i64 length;
  i64 first_index;  // The index that is made for the first key.
};

FS_DEVICE i64 row_offset(const Layout& layout, i64 row) {
  if (layout.inner == 1) return row * layout.outer_stride;
  const i64 outer = row / layout.inner;
  return outer * layout.outer_stride + (row - outer * layout.inner) * layout.inner_stride;
}

// A length that the host knows, unless an earlier kernel has left a smaller one.
FS_DEVICE i64 shortened(i64 length, const u32* on_device) {
  return on_device ? i64(*on_device) : length;
}

struct EqualRows {
  i64 count;
  i64 length;
  Layout source;
  Layout sink;
  const u32* shortened_length = nullptr;  // The gate's.
  // The keys at the end of each sorted row that are not written. Routes that sweep give their
  // buffers the layout `sink`, and close these gaps when they write the outputs.
  i64 dropped = 0;

  FS_DEVICE i64 length_now() const { return shortened(length, shortened_length); }
  FS_DEVICE Row at(i64 row) const {
    return {row_offset(source, row), row_offset(sink, row), length_now(), 0};
  }
  // A span of the one long row that listed spans are cut from.
  FS_DEVICE Row span(i64 begin, i64 keys) const {
    return {begin * source.step, begin, keys, begin};
  }
};

struct Span {
  i64 begin;
  i64 length;
};

// Spans that fit on chip, in no particular order. `size` starts at zero.
struct SpanList {
  static constexpr int kLengthBits = 16;
  u64* spans = nullptr;
  u64* size = nullptr;
  u64 capacity = 0;

  // Only offsets that fail their check can overfill a list, and they must not write past it.
  FS_DEVICE void put(u64 slot, Span span) const {
    if (slot < capacity) spans[slot] = u64(span.begin) << kLengthBits | u64(span.length);
  }
  FS_DEVICE Span get(u64 slot) const {
    const u64 packed = spans[slot];
    return {i64(packed >> kLengthBits), i64(packed & ((1 << kLengthBits) - 1))};
  }
};

// The rows of an on-chip sort.
struct Rows {
  const EqualRows& equal;
  const SpanList& list;  // Used if it has spans.

  FS_DEVICE i64 count() const {
    return list.spans ? i64(min(*list.size, list.capacity)) : equal.count;
  }
  FS_DEVICE Row at(i64 row) const {
    if (!list.spans) return equal.at(row);
    const Span span = list.get(row);
    return equal.span(span.begin, span.length);
  }
};

struct LongSpan {
  i64 begin;
  i64 length;
  u32 first_tile;
};

// Spans of several tiles. One word counts both, so that tile numbers rise with the slots.
struct LongSpanList {
  LongSpan* spans = nullptr;
  u64* spans_and_tiles = nullptr;
  u64* longest = nullptr;
  u32 capacity = 0;
  u32 least_length = 0;

  struct Totals {
    u32 spans;
    u32 tiles;

    FS_DEVICE u64 packed() const { return u64(spans) << 32 | tiles; }
    static FS_DEVICE Totals unpacked(u64 word) { return {u32(word >> 32), u32(word)}; }
  };

  FS_DEVICE Totals totals() const { return Totals::unpacked(*spans_and_tiles); }

  FS_DEVICE void append(Span span, u32 tile_keys) const {
    const Totals own{1, u32(divide_up(span.length, i64(tile_keys)))};
    const Totals before = Totals::unpacked(atomic_add(spans_and_tiles, own.packed()));
    if (before.spans < capacity) spans[before.spans] = {span.begin, span.length, before.tiles};
    atomic_max(longest, u64(span.length));
  }
};

struct Tile {
  Row row;
  u32 number;
  u32 row_number;
  u32 number_in_row;
  i64 begin;  // Within the row.
  u32 keys;

  FS_DEVICE bool ends_row() const { return begin + keys == row.length; }
};

// Long rows cut into tiles, which are numbered through all rows.
struct Tiling {
  EqualRows equal;
  LongSpanList list;  // Used if it has spans.
  u32 tile_keys;
  u32 tiles_per_row;

  Tiling(const EqualRows& rows, const LongSpanList& spans, u32 keys)
      : equal(rows),
        list(spans),
        tile_keys(keys),
        tiles_per_row(u32(divide_up(rows.length, i64(keys)))) {}

  FS_DEVICE u32 count() const {
    if (list.spans) return list.totals().tiles;
    if (equal.shortened_length) return divide_up(u32(equal.length_now()), tile_keys);
    return u32(equal.count) * tiles_per_row;
  }

  FS_DEVICE Tile at(u32 number) const {
    Tile tile;
    tile.number = number;
    if (list.spans) {
      tile.row_number = span_holding(number);
      const LongSpan span = list.spans[tile.row_number];
      tile.row = equal.span(span.begin, span.length);
      tile.number_in_row = number - span.first_tile;
    } else {
      tile.row_number = number / tiles_per_row;
      tile.row = equal.at(tile.row_number);
      tile.number_in_row = number - tile.row_number * tiles_per_row;
    }
    tile.begin = i64(tile.number_in_row) * tile_keys;
    tile.keys = u32(min(tile.row.length - tile.begin, i64(tile_keys)));
    return tile;
  }

  FS_DEVICE i64 source_offset(const Tile& tile) const {
    return tile.row.source + tile.begin * equal.source.step;
  }

  // Visits this block's consecutive tiles, and calls `leave_row` as it finishes with each
  // row. Few blocks then meet any one row.
  template <class Visit, class LeaveRow>
  FS_DEVICE void visit_own_tiles(Visit visit, LeaveRow leave_row) const {
    const u64 tiles = count();
    const u32 end = u32(tiles * (block_index() + 1) / grid_blocks());
    for (u32 number = u32(tiles * block_index() / grid_blocks()); number < end; ++number) {
      const Tile tile = at(number);
      visit(tile);
      if (tile.ends_row() || number + 1 == end) leave_row(tile.row_number);
    }
  }

 private:
  FS_DEVICE u32 span_holding(u32 tile) const {
    u32 low = 0;
    u32 high = list.totals().spans;
    while (high - low > 1) {
      const u32 middle = (low + high) / 2;
      if (list.spans[middle].first_tile <= tile) {
        low = middle;
      } else {
        high = middle;
      }
    }
    return low;
  }
};

}  // namespace fastsort
