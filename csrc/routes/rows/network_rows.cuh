// Short rows, many to a block, sorted in registers.
#pragma once

#include "block/network.cuh"
#include "core/keys.cuh"
#include "routes/rows/job.cuh"
#include "routes/rows/row_tile.cuh"

namespace fastsort {

template <class Word>
struct NetworkShared {
  struct alignas(16) Extent {
    i64 offset;
    u32 length;  // 0 past the last row.
    u32 first;   // The first column that is written.
  };

  Word* keys;
  Word* work;  // Ordered keys, and later the slot that each sorted key came from.
  Extent* extents;

  template <class Arena>
  FS_HOST_DEVICE NetworkShared(Arena& arena, u32 rows)
      : keys(arena.template take<Word>(RowTile::kPaddedSlots)),
        work(arena.template take<Word>(RowTile::kPaddedSlots)),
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
    find_sources(rows, first_row, row_count);
    sync_block();
    tile_.with_cells(job_.rows.source.group_bits, [&](auto cell_of) { load(cell_of); });
    sync_block();
    if (warp_index() * kWarpSize * kItems < row_count * tile_.width()) sort_in_warp();
    sync_block();
    find_sinks(rows, first_row, row_count);
    sync_block();
    tile_.with_cells(job_.rows.sink.group_bits, [&](auto cell_of) { store(cell_of); });
    sync_block();
  }

 private:
  FS_DEVICE void find_sources(Rows rows, i64 first_row, u32 row_count) const {
    for (u32 row = thread_index(); row < tile_.rows(); row += RowTile::kThreads) {
      const Row found = row < row_count ? rows.at(first_row + row) : Row{};
      shared_.extents[row] = {found.source, u32(found.length), 0};
    }
  }

  FS_DEVICE void find_sinks(Rows rows, i64 first_row, u32 row_count) const {
    for (u32 row = thread_index(); row < row_count; row += RowTile::kThreads) {
      auto& extent = shared_.extents[row];
      extent.offset = rows.at(first_row + row).sink;
      if (!job_.wanted.count()) continue;
      const u32 nans = job_.wanted.counts_nans() ? count_nans(row, extent.length) : 0;
      const u32 first = job_.wanted.first(extent.offset, extent.length, nans);
      extent = {extent.offset - first * job_.rows.sink.step, job_.wanted.count(), first};
    }
  }

  FS_DEVICE u32 count_nans(u32 row, u32 length) const {
    return KeyOrder<Word>(job_.key).nans_in_sorted(length, [&](u32 column) {
      const u32 slot = u32(shared_.work[RowTile::padded(row * tile_.width() + column)]);
      return KeyOrder<Word>(job_.key).of_float(shared_.keys[RowTile::padded(slot)]);
    });
  }

  template <class CellOf>
  FS_DEVICE void load(CellOf cell_of) const {
    const Layout& layout = job_.rows.source;
    const KeyOrder<Word> order(job_.key);
    // Padding is a key that sorts last, in a later slot than any real key of its row.
    const Word last_key = order.last_key();
    Word keys[kItems];
    with_key_width<Word>(job_.key.bytes, [&](auto type) {
      const auto* source = static_cast<const decltype(type)*>(job_.source.keys);
      FS_UNROLL
      for (int i = 0; i < kItems; ++i) {
        const RowTile::Cell cell = cell_of(i);
        const auto extent = shared_.extents[cell.row];
        const i64 offset = extent.offset + cell.column * layout.step;
        keys[i] = cell.column < extent.length ? source[offset] : last_key;
      }
      if constexpr (sizeof(type) == 1) order.normalize(keys);
    });
    order.with_map([&](auto ordered) {
      FS_UNROLL
      for (int i = 0; i < kItems; ++i) {
        const u32 index = cell_of(i).index;
        shared_.keys[index] = keys[i];
        shared_.work[index] = ordered(keys[i]);
      }
    });
  }

  FS_DEVICE void sort_in_warp() const {
    const u32 first = thread_index() * kItems;
    Word* own = shared_.work + RowTile::padded(first);
    WarpNetwork<Word> network;
    FS_UNROLL
    for (int i = 0; i < kItems; ++i) network.records[i] = {own[i], first + i};
    network.sort(tile_.width());
    FS_UNROLL
    for (int i = 0; i < kItems; ++i) own[i] = network.records[i].payload;
  }

  template <class CellOf>
  FS_DEVICE void store(CellOf cell_of) const {
    const Layout& layout = job_.rows.sink;
    const Records& sink = job_.sink;
    i64 targets[kItems];
    bool real[kItems];
    u32 slots[kItems];
    FS_UNROLL
    for (int i = 0; i < kItems; ++i) {
      const RowTile::Cell cell = cell_of(i);
      const auto extent = shared_.extents[cell.row];
      real[i] = cell.column - extent.first < extent.length;
      targets[i] = extent.offset + cell.column * layout.step;
      slots[i] = u32(shared_.work[cell.index]) % RowTile::kSlots;  // Rows past the end hold keys.
    }
    const auto write = [&](void* array, auto type, auto value_of) {
      FS_UNROLL
      for (int i = 0; i < kItems; ++i) {
        const auto value = decltype(type)(value_of(i));
        if (real[i]) static_cast<decltype(type)*>(array)[targets[i]] = value;
      }
    };
    if (sink.keys) {
      with_key_width<Word>(job_.key.bytes, [&](auto type) {
        write(sink.keys, type, [&](int i) { return shared_.keys[RowTile::padded(slots[i])]; });
      });
    }
    const auto column_of = [&](int i) { return slots[i] & (tile_.width() - 1); };
    if (job_.lists[0].spans) {  // Ragged rows count their indices from the start of the input.
      write(sink.payloads, i64{},
            [&](int i) { return targets[i] - cell_of(i).column + column_of(i); });
    } else if (sink.payload_bytes == 8) {
      write(sink.payloads, i64{}, column_of);
    } else if (sink.payload_bytes == 4) {
      write(sink.payloads, u32{}, column_of);
    }
  }

  const NetworkJob& job_;
  const RowTile tile_;
  const NetworkShared<Word> shared_;
};

template <class Word>
FS_KERNEL(RowTile::kThreads, kNetworkBlocks<Word>)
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
      const u32 row_count = u32(min(count - first_row, i64(tile.rows())));
      NetworkBlock<Word>(job, tile).sort_tile(rows, first_row, row_count);
    }
    tile_number -= tiles;
  }
}

}  // namespace fastsort
