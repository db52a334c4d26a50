// A tile of several rows in shared memory, and an order of visiting it that suits a layout.
#pragma once

#include "../common.cuh"

namespace fastsort {

struct RowTile {
  static constexpr u32 kThreads = 256;
  static constexpr int kItems = 8;
  static constexpr int kSlotBits = 11;
  static constexpr u32 kSlots = 1 << kSlotBits;
  static constexpr u32 kPaddedSlots = kSlots + kSlots / kWarpSize;
  static_assert(kSlots == kThreads * kItems);

  struct Cell {
    u32 row;
    u32 column;
  };

  int width_bits;

  FS_HOST_DEVICE u32 width() const { return 1u << width_bits; }
  FS_HOST_DEVICE u32 rows() const { return kSlots >> width_bits; }

  // The padding spreads a row, a column and a lane's eight slots alike over the banks.
  static FS_DEVICE u32 padded(u32 slot) { return slot + slot / kWarpSize; }
  FS_DEVICE u32 index(u32 row, u32 column) const { return padded(row << width_bits | column); }

  // Neighbouring threads go across a group of 2^group_bits rows first, and along them second.
  FS_DEVICE Cell cell(int item, int group_bits) const {
    const u32 visit = item * kThreads + thread_index();
    const u32 in_group = (1u << lesser(group_bits, kSlotBits - width_bits)) - 1;
    return {(visit >> width_bits & ~in_group) | (visit & in_group),
            visit >> count_ones(in_group) & (width() - 1)};
  }
};

}  // namespace fastsort
