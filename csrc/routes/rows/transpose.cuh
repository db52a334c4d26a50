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
class TransposeBlock {
 public:
  FS_DEVICE explicit TransposeBlock(const TransposeJob& job)
      : job_(job), tile_(job.tile), shared_(carve_shared<TransposeShared<Word>>(tile_)) {}

  FS_DEVICE void run() {
    find_rows();
    sync_block();
    load();
    sync_block();
    store();
  }

 private:
  // Blocks that run together take neighbouring rows, which share sectors and pages.
  FS_DEVICE void find_rows() {
    const EqualRows& all = job_.rows;
    const u32 bands = u32(divide_up(all.count, i64(tile_.rows())));
    const i64 first_row = i64(block_index() % bands) * tile_.rows();
    const i64 first_column = i64(block_index() / bands) * tile_.width();
    rows_ = u32(min(all.count - first_row, i64(tile_.rows())));
    columns_ = u32(min(all.length - first_column, i64(tile_.width())));
    for (u32 row = thread_index(); row < rows_; row += RowTile::kThreads) {
      const Row found = all.at(first_row + row);
      shared_.source_offsets[row] = found.source + first_column * all.source.step;
      shared_.sink_offsets[row] = found.sink + first_column * all.sink.step;
    }
  }

  FS_DEVICE void load() const {
    Word words[RowTile::kItems]{};
    with_key_width<Word>(job_.source_bytes, [&](auto type) {
      for_each_cell(job_.rows.source, shared_.source_offsets, [&](int i, u32, i64 at) {
        words[i] = static_cast<const decltype(type)*>(job_.source)[at];
      });
    });
    for_each_cell(job_.rows.source, shared_.source_offsets,
                  [&](int i, u32 index, i64) { shared_.words[index] = words[i]; });
  }

  FS_DEVICE void store() const {
    with_width<u64>(job_.sink_bytes, [&](auto type) {
      using Stored = decltype(type);
      for_each_cell(job_.rows.sink, shared_.sink_offsets, [&](int, u32 index, i64 at) {
        static_cast<Stored*>(job_.sink)[at] = Stored(shared_.words[index]);
      });
    });
  }

  // Calls visit(item, index in the tile, offset in memory).
  template <class Visit>
  FS_DEVICE void for_each_cell(const Layout& layout, const i64* offsets, Visit visit) const {
    tile_.with_cells(layout.group_bits, [&](auto cell_of) {
      FS_UNROLL
      for (int i = 0; i < RowTile::kItems; ++i) {
        const auto [row, column, index] = cell_of(i);
        if (row < rows_ && column < columns_) visit(i, index, offsets[row] + column * layout.step);
      }
    });
  }

  const TransposeJob& job_;
  const RowTile tile_;
  const TransposeShared<Word> shared_;
  u32 rows_;
  u32 columns_;
};

template <class Word>
FS_KERNEL(RowTile::kThreads, kTransposeBlocks)
transpose_kernel(FS_PARAMETER TransposeJob job) {
  TransposeBlock<Word>(job).run();
}

}  // namespace fastsort
