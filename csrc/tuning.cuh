// Every compile-time shape: a block's threads, a thread's items, and the blocks that must fit on a
// multiprocessor, which bounds a thread's registers. Python reads what it needs from the bindings.
//
// The host lays out memory by threads and items, so those are the same on every architecture.
#pragma once

#include "core/types.h"

namespace fastsort {

constexpr u32 kMaxThreads = 1024;

// Onesweep. The plan chooses the threads.
constexpr u32 kMaxSweepThreads = 512;
template <class Key>
constexpr int kHistogramItems = sizeof(Key) == 8 ? 8 : 16;
constexpr int kHistogramBlocks = 2;
constexpr int kSweepBlocks = 2;

// As many as leave no spills in the 64 registers that two full blocks allow.
constexpr int sweep_items(int key_bytes, int payload_bytes) {
  if (key_bytes == 8 && payload_bytes == 0) return 12;
  const int registers = (key_bytes == 8 ? 2 : 1) + payload_bytes / 4;
  return registers == 1 ? 20 : registers == 2 ? 14 : registers == 3 ? 10 : 8;
}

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
constexpr int kRunBlocks = 3;

constexpr u32 kDrawThreads = 128;

constexpr u32 kThinThreads = 512;
constexpr int kThinItems = 8;
constexpr u32 kThinTile = kThinThreads * kThinItems;
constexpr int kThinBlocks = 2;

constexpr u32 kScatterThreads = 256;
constexpr int kScatterItems = 4;
constexpr u32 kScatterTile = kScatterThreads * kScatterItems;
constexpr int kScatterBlocks = 4;

// Columns.
constexpr u32 kPackThreads = 256;
constexpr int kPackItems = 4;
constexpr u32 kPackTile = kPackThreads * kPackItems;
constexpr int kPackBlocks = 4;

constexpr u32 kGatherThreads = 256;
constexpr int kGatherItems = 4;
constexpr u32 kGatherTile = kGatherThreads * kGatherItems;
constexpr int kGatherBlocks = 4;

namespace buckets {

constexpr u32 kMostBuckets = 767;  // Of one segment.
constexpr u32 kCellsPerBucket = 16;
constexpr u32 kMostCells = 4096;

// The plan chooses the threads.
template <class Word>
constexpr int kChooseItems = sizeof(Word) == 8 ? 9 : 11;

constexpr u32 kTileThreads = 512;
// As many as 64 registers hold, and 64 KB of shared memory.
template <class Item>
constexpr int kTileItems = Item::kRegisters == 1   ? 23
                           : Item::kRegisters == 2 ? 15
                           : Item::kRegisters == 3 ? 10
                           : Item::kRegisters == 4 ? 7
                                                   : 5;
constexpr int kTileBlocks = 2;

constexpr u32 kFinishThreads = 256;
template <class Item>
constexpr int kPieceItems = Item::kRegisters == 1   ? 19
                            : Item::kRegisters == 2 ? 13
                            : Item::kRegisters == 3 ? 9
                                                    : 7;
template <class Item>
constexpr int kFinishBlocks = Item::kRegisters > 4 ? 3 : 4;

constexpr u32 kCopyThreads = 256;
constexpr int kCopyItems = 8;
constexpr u32 kCopyTile = kCopyThreads * kCopyItems;
constexpr int kCopyBlocks = 4;

constexpr u32 kRestoreThreads = 256;
constexpr int kRestoreItems = 8;
constexpr u32 kRestoreTile = kRestoreThreads * kRestoreItems;
constexpr int kRestoreBlocks = 4;

}  // namespace buckets
}  // namespace fastsort
