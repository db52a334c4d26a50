// Every compile-time shape: a block's threads, a thread's items, and the blocks that must fit on a
// multiprocessor, which bounds a thread's registers. Python reads what it needs from the bindings.
//
// The host lays out memory by threads and items, so those are the same on every architecture. Only
// launch bounds differ, mostly where shared memory holds fewer blocks than the registers would. The
// plan reads a bound that limits it from the same function, by the card's compute capability.
#pragma once

#include "core/types.h"

namespace fastsort {

// The compute capability that the kernels are compiled for; 0 on the host. CMakeLists.txt builds
// sm_100 from the PTX of 90, and sm_120 from that of 89, which has the same shared memory.
#ifdef __CUDA_ARCH__
constexpr int kArchitecture = __CUDA_ARCH__ / 10;
#else
constexpr int kArchitecture = 0;
#endif

constexpr bool has_99_kb(int capability) { return capability == 89 || capability / 10 == 12; }
constexpr bool kHas99Kb = has_99_kb(kArchitecture);
constexpr bool kHas64Kb = kArchitecture == 75;
constexpr bool kSmallSharedMemory = kHas99Kb || kHas64Kb;

constexpr u32 kMaxThreads = 1024;
// Of a block that sorts rows or samples on chip. 896 threads get 72 registers each.
constexpr u32 most_sorter_threads(int capability) {
  return has_99_kb(capability) ? 896 : kMaxThreads;
}
constexpr u32 kMaxSorterThreads = most_sorter_threads(kArchitecture);
// 64 KB hold the 64-bit keys of fewer threads than this.
template <class Word>
constexpr u32 kSorterThreadBound = kHas64Kb && sizeof(Word) == 8 ? 768 : kMaxSorterThreads;

// Onesweep. The plan chooses the threads.
constexpr u32 kMaxSweepThreads = 512;
template <class Key>
constexpr int kHistogramItems = sizeof(Key) == 8 ? 10 : 16;
constexpr int kHistogramBlocks = 2;
// Where shared memory is small, tiles of wide records fill it with no more than 768 threads.
template <bool kIsWide>
constexpr u32 kSweepThreadBound = kSmallSharedMemory && kIsWide ? 768 : kMaxSweepThreads;
template <bool kIsWide>
constexpr int kSweepBlocks = kSmallSharedMemory && kIsWide ? 1 : 2;

// As many as leave no spills in the 64 registers that two full blocks allow.
constexpr int sweep_items(int key_bytes, int payload_bytes) {
  if (key_bytes == 8 && payload_bytes == 0) return 12;
  const int registers = (key_bytes == 8 ? 2 : 1) + payload_bytes / 4;
  return registers == 1 ? 20 : registers == 2 ? 14 : registers == 3 ? 10 : 8;
}

// Two passes.
constexpr u32 kTwoPassThreads = 512;
constexpr int kTwoPassItems = 16;
constexpr u32 kTwoPassTile = kTwoPassThreads * kTwoPassItems;
constexpr int kListItems = 4;
constexpr int kTwoPassBlocks = kSmallSharedMemory ? 1 : 2;

// Bools. A thread has one word of bits.
constexpr u32 kBoolThreads = 256;
constexpr u32 kBoolTile = kBoolThreads * kWarpSize;
constexpr int kBoolBlocks = 4;
constexpr u32 kMostBoolParts = 2048;  // Of a row. Each block adds up a count from all.

// Rows. The network and the transpose use the same tile. The plan chooses a block sort's threads.
constexpr u32 kRowTileThreads = 256;
constexpr int kRowTileItems = 8;
constexpr u32 kRowTile = kRowTileThreads * kRowTileItems;
template <class Word>
constexpr int kNetworkBlocks = sizeof(Word) == 8 ? 3 : 4;
constexpr int kTransposeBlocks = 4;
template <class Word>
constexpr int kBlockSortItems = sizeof(Word) == 8 ? 11 : 17;

// Segments.
constexpr u32 kBinThreads = 256;
constexpr int kBinBlocks = 4;

// Unique.
constexpr u32 kTallyThreads = 512;
constexpr int kTallyItems = 8;
constexpr u32 kTallyTile = kTallyThreads * kTallyItems;
constexpr int kTallyBlocks = 2;

constexpr u32 kRunThreads = 256;
constexpr int kRunItems = 8;
constexpr u32 kRunTile = kRunThreads * kRunItems;
constexpr int run_blocks(int capability) { return has_99_kb(capability) ? 2 : 3; }
constexpr int kRunBlocks = run_blocks(kArchitecture);

constexpr u32 kDrawThreads = 128;

constexpr u32 kThinThreads = 512;
constexpr int kThinItems = 8;
constexpr u32 kThinTile = kThinThreads * kThinItems;
constexpr int kThinBlocks = 2;

// A large inverse. A thread has 32 keys of a tile or window, whose sizes the plan chooses.
constexpr u32 kByWindowThreads = 512;
constexpr int kByWindowBlocks = kSmallSharedMemory ? 1 : 2;
constexpr int kWindowItems = 16;
constexpr u32 kWindowPartThreads = 512;

// Columns.
constexpr u32 kPackThreads = 256;
constexpr int kPackItems = 4;
constexpr u32 kPackTile = kPackThreads * kPackItems;
constexpr int kPackBlocks = 4;

constexpr u32 kGatherThreads = 256;
constexpr int kGatherItems = 4;
constexpr u32 kGatherTile = kGatherThreads * kGatherItems;
constexpr int kGatherBlocks = 4;

// Groups.
constexpr u32 kGroupThreads = 512;
constexpr int kGroupItems = 8;
constexpr u32 kGroupTile = kGroupThreads * kGroupItems;
constexpr int kGroupBlocks = 2;

namespace selection {

constexpr u32 kWarpSelectThreads = 128;
constexpr int kFewestLaneItems = 8;
constexpr int kMostLaneBytes = 128;
template <int kLaneBytes>
constexpr int kWarpSelectBlocks = kHas64Kb           ? 6
                                  : kLaneBytes <= 32 ? 12
                                  : kLaneBytes <= 64 ? 8
                                                     : 5;

// The plan chooses the threads.
template <class Word>
constexpr int kSiftItems = sizeof(Word) == 8 ? 8 : 16;
constexpr int kStageItems = 8;
constexpr int kMinimumItems = 8;
constexpr u32 kMostGroups = 8;
constexpr int kSelectItems = 5;  // Few, since a thread's own work is most of a small sort's time.
template <class Word>
constexpr int kSliceItems = sizeof(Word) == 8 ? 9 : 11;

}  // namespace selection

namespace buckets {

constexpr u32 kCellsPerBucket = 16;
constexpr u32 kMostCells = 4096;

// The plan chooses the threads.
template <class Word>
constexpr int kChooseItems = sizeof(Word) == 8 ? 9 : 11;
constexpr u32 kChooseThreadBound = kSorterThreadBound<u64>;  // A 32-bit key has an index beside it.

constexpr u32 kTileThreads = 512;
// As many as 64 registers hold, and 64 KB of shared memory.
template <class Item>
constexpr int kTileItems = Item::kRegisters == 1   ? 23
                           : Item::kRegisters == 2 ? 15
                           : Item::kRegisters == 3 ? (Item::kHasValue ? 12 : 10)
                           : Item::kRegisters == 4 ? 9
                                                   : 7;
constexpr int kTileBlocks = kSmallSharedMemory ? 1 : 2;

constexpr u32 kFinishThreads = 256;
template <class Item>
constexpr int kPieceItems = Item::kHasValue         ? 11
                            : Item::kRegisters == 1 ? 19
                            : Item::kRegisters == 2 ? 13
                                                    : 9;
constexpr int kFinishBlocks = kSmallSharedMemory ? 3 : 4;

constexpr u32 kCopyThreads = 256;
constexpr int kCopyItems = 8;
constexpr u32 kCopyTile = kCopyThreads * kCopyItems;
constexpr int kCopyBlocks = kHas64Kb ? 2 : 4;

constexpr u32 kRestoreThreads = 256;
constexpr int kRestoreItems = 8;
constexpr u32 kRestoreTile = kRestoreThreads * kRestoreItems;
constexpr int kRestoreBlocks = 4;

}  // namespace buckets
}  // namespace fastsort
