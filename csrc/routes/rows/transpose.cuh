// Copies rows from one layout to another through a tile, so that both sides move whole sectors.
#pragma once

#include "core/rows.cuh"
#include "routes/rows/row_tile.cuh"

namespace fastsort {

struct TransposeJob {
  EqualRows rows;
  RowTile tile;
  const void* source;
  void* sink;
  int source_bytes;
  int sink_bytes;  // Wider than the source for indices.
};

template <class Word>
struct TransposeShared {
  Word* words;
  i64* source_offsets;
  i64* sink_offsets;

  template <class Arena>
  FS_HOST_DEVICE TransposeShared(Arena& arena, RowTile tile)
      : words(arena.template take<Word>(RowTile::kPaddedSlots)),
        source_offsets(arena.template take<i64>(tile.rows())),
        sink_offsets(arena.template take<i64>(tile.rows())) {}
};

template <class Word>
FS_KERNEL(RowTile::kThreads, kTransposeBlocks)
transpose_kernel(FS_PARAMETER TransposeJob job) {
  const RowTile tile = job.tile;
  const auto shared = carve_shared<TransposeShared<Word>>(tile);
  // Blocks that run together take neighbouring rows, which share sectors and pages.
  const u32 bands = u32(divide_up(job.rows.count, i64(tile.rows())));
  const i64 first_row = i64(block_index() % bands) * tile.rows();
  const i64 first_column = i64(block_index() / bands) * tile.width();
  const u32 rows = u32(min(job.rows.count - first_row, i64(tile.rows())));
  const u32 columns = u32(min(job.rows.length - first_column, i64(tile.width())));
  for (u32 row = thread_index(); row < rows; row += RowTile::kThreads) {
    const Row found = job.rows.at(first_row + row);
    shared.source_offsets[row] = found.source + first_column * job.rows.source.step;
    shared.sink_offsets[row] = found.sink + first_column * job.rows.sink.step;
  }
  sync_block();

  // Calls visit(item, index in the tile, offset in memory).
  const auto for_each_cell = [&](const Layout& layout, const i64* offsets, auto visit) {
    tile.with_cells(layout.group_bits, [&](auto cell_of) {
      FS_UNROLL
      for (int i = 0; i < RowTile::kItems; ++i) {
        const auto [row, column, index] = cell_of(i);
        if (row < rows && column < columns) visit(i, index, offsets[row] + column * layout.step);
      }
    });
  };
  Word words[RowTile::kItems]{};
  with_key_width<Word>(job.source_bytes, [&](auto type) {
    for_each_cell(job.rows.source, shared.source_offsets, [&](int i, u32, i64 at) {
      words[i] = static_cast<const decltype(type)*>(job.source)[at];
    });
  });
  for_each_cell(job.rows.source, shared.source_offsets,
                [&](int i, u32 index, i64) { shared.words[index] = words[i]; });
  sync_block();
  with_width<u64>(job.sink_bytes, [&](auto type) {
    using Stored = decltype(type);
    for_each_cell(job.rows.sink, shared.sink_offsets, [&](int, u32 index, i64 at) {
      static_cast<Stored*>(job.sink)[at] = Stored(shared.words[index]);
    });
  });
}

}  // namespace fastsort
