// Short rows, many to a block, sorted in registers.
#pragma once

#include "../block/network.cuh"
#include "../block/row_tile.cuh"
#include "../keys.cuh"
#include "../on_chip.cuh"

namespace fastsort {

template <class Word>
struct NetworkShared {
  struct alignas(16) Extent {
    i64 offset;
    u32 length;  // 0 past the last row.
  };

  Word* keys;
  u32* columns;  // Where each sorted key came from.
  Extent* extents;

  template <class Arena>
  FS_HOST_DEVICE NetworkShared(Arena& arena, u32 rows)
      : keys(arena.template take<Word>(RowTile::kPaddedSlots)),
        columns(arena.template take<u32>(RowTile::kPaddedSlots)),
        extents(arena.template take<Extent>(rows)) {}
};

FS_HOST_DEVICE int least_width_bits(const NetworkJob& job) {
  return job.lists[0].spans ? 1 : job.plan.width_bits;
}

template <class Word>
class NetworkBlock {
  static constexpr int kItems = RowTile::kItems;
  static_assert(kItems == WarpNetwork<Word>::kItems);

 public:
  FS_DEVICE NetworkBlock(const NetworkJob& job, RowTile tile)
      : job_(job), tile_(tile), shared_(carve_shared<NetworkShared<Word>>(tile.rows())) {}

  FS_DEVICE void sort_tile(Rows rows, i64 first_row, u32 row_count) const {
    for (u32 row = thread_index(); row < tile_.rows(); row += RowTile::kThreads) {
      const Row found = row < row_count ? rows.at(first_row + row) : Row{};
      shared_.extents[row] = {found.source, u32(found.length)};
    }
    sync_block();
    load();
    sync_block();
    if (warp_index() * kWarpSize * kItems < row_count * tile_.width()) sort_in_warp();
    sync_block();
    for (u32 row = thread_index(); row < row_count; row += RowTile::kThreads) {
      shared_.extents[row].offset = rows.at(first_row + row).sink;
    }
    sync_block();
    store(rows.list.spans != nullptr);
    sync_block();
  }

 private:
  FS_DEVICE void load() const {
    const Layout& layout = job_.rows.source;
    Word keys[kItems];
    with_key_width<Word>(job_.key.bytes, [&](auto type) {
      const auto* source = static_cast<const decltype(type)*>(job_.source.keys);
      FS_UNROLL
      for (int i = 0; i < kItems; ++i) {
        const auto [row, column] = tile_.cell(i, layout.group_bits);
        const auto extent = shared_.extents[row];
        keys[i] = column < extent.length ? source[extent.offset + column * layout.step] : 0;
      }
    });
    FS_UNROLL
    for (int i = 0; i < kItems; ++i) {
      const auto [row, column] = tile_.cell(i, layout.group_bits);
      shared_.keys[tile_.index(row, column)] = keys[i];
    }
  }

  FS_DEVICE void sort_in_warp() const {
    const u32 first = thread_index() * kItems;
    WarpNetwork<Word> network;
    KeyOrder<Word>(job_.key).with_map([&](auto ordered) {
      FS_UNROLL
      for (int i = 0; i < kItems; ++i) {
        // Padding has the greatest key and a later column than any real key.
        const u32 column = (first + i) & (tile_.width() - 1);
        const bool real = column < shared_.extents[(first + i) >> tile_.width_bits].length;
        const Word key = ordered(shared_.keys[RowTile::padded(first) + i]);
        network.records[i] = {real ? key : ~Word(0), column};
      }
    });
    network.sort(tile_.width());
    FS_UNROLL
    for (int i = 0; i < kItems; ++i) {
      shared_.columns[RowTile::padded(first) + i] = network.records[i].payload;
    }
  }

  FS_DEVICE void store(bool indices_are_global) const {
    const Layout& layout = job_.rows.sink;
    const Records& sink = job_.sink;
    with_key_width<Word>(job_.key.bytes, [&](auto type) {
      using Key = decltype(type);
      FS_UNROLL
      for (int i = 0; i < kItems; ++i) {
        const auto [row, column] = tile_.cell(i, layout.group_bits);
        const auto extent = shared_.extents[row];
        if (column >= extent.length) continue;
        const u32 from = shared_.columns[tile_.index(row, column)];
        const i64 at = extent.offset + column * layout.step;
        if (sink.keys) static_cast<Key*>(sink.keys)[at] = Key(shared_.keys[tile_.index(row, from)]);
        store_index(sink, at, (indices_are_global ? extent.offset : 0) + from);
      }
    });
  }

  const NetworkJob& job_;
  const RowTile tile_;
  const NetworkShared<Word> shared_;
};

template <class Word>
FS_KERNEL(RowTile::kThreads, 4)
network_rows_kernel(FS_PARAMETER NetworkJob job) {
  if (is_closed(job.gate)) return;
  // The tiles of all widths are dealt out to the blocks as one sequence.
  i64 tile_number = block_index();
  for (int width_bits = job.plan.width_bits; width_bits >= least_width_bits(job); --width_bits) {
    const RowTile tile{width_bits};
    const Rows rows{job.rows, job.lists[width_bits - 1]};
    const i64 count = rows.count();
    const i64 tiles = (count + tile.rows() - 1) >> (RowTile::kSlotBits - width_bits);
    for (; tile_number < tiles; tile_number += grid_blocks()) {
      const i64 first_row = tile_number * tile.rows();
      const u32 row_count = u32(lesser(count - first_row, i64(tile.rows())));
      NetworkBlock<Word>(job, tile).sort_tile(rows, first_row, row_count);
    }
    tile_number -= tiles;
  }
}

}  // namespace fastsort
