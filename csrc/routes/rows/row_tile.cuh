// A tile of several rows in shared memory, and an order of visiting it that suits a layout.
#pragma once

#include "core/common.cuh"

namespace fastsort {

struct RowTile {
  static constexpr u32 kThreads = kRowTileThreads;
  static constexpr int kItems = kRowTileItems;
  static constexpr int kSlotBits = 11;
  static constexpr u32 kSlots = 1 << kSlotBits;
  static constexpr u32 kPaddedSlots = kSlots + kSlots / kWarpSize;
  static_assert(kSlots == kRowTile);

  struct Cell {
    u32 row;
    u32 column;
    u32 index;  // In a padded array.
  };

  int width_bits;

  FS_HOST_DEVICE u32 width() const { return 1u << width_bits; }
  FS_HOST_DEVICE u32 rows() const { return kSlots >> width_bits; }

  // The padding spreads a row, a column and a lane's eight slots alike over the banks.
  static FS_DEVICE u32 padded(u32 slot) { return slot + slot / kWarpSize; }

  // Calls `body` with a function from a thread's items to cells. Neighbouring threads go across a
  // group of 2^group_bits rows first, and along them second.
  template <class Body>
  FS_DEVICE void with_cells(int group_bits, Body body) const {
    const u32 thread = thread_index();
    if (group_bits == 0 && width() <= kThreads) {
      // The common case, in which the column is fixed and the index is an immediate offset.
      return body([&](int item) {
        return Cell{(thread >> width_bits) + item * (kThreads >> width_bits),
                    thread & (width() - 1), padded(thread) + item * padded(kThreads)};
      });
    }
    const int bits = min(group_bits, kSlotBits - width_bits);
    const u32 in_group = (1u << bits) - 1;
    body([&](int item) {
      const u32 visit = item * kThreads + thread;
      const u32 row = (visit >> width_bits & ~in_group) | (visit & in_group);
      const u32 column = visit >> bits & (width() - 1);
      return Cell{row, column, padded(row << width_bits | column)};
    });
  }
};

}  // namespace fastsort
