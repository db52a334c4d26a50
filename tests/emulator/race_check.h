// Finds unordered, conflicting accesses to one block's shared memory.
//
// A clock ticks at each sync_warp and barrier. An earlier access is ordered before a later one if
// one thread made both, a barrier lies between them, or one warp made both with a sync_warp
// between.
#pragma once

#include <array>
#include <vector>

#include "lane.h"
#include "memory.h"

namespace fastsort::emulator {

class RaceCheck {
 public:
  void start_block(u32 shared_bytes);
  void sync_block() { barrier_time_ = ++clock_; }
  void sync_warp(u32 warp) { warp_time_[warp] = ++clock_; }

  // Faults on a race.
  void access(u32 offset, u32 bytes, Access kind, u32 thread, const void* code);

 private:
  // Stands for all the accesses of one kind to one place that can still race.
  struct Record {
    u64 time : 48;
    u64 maker : 16;  // A thread, kSeveralLanes plus a thread of their warp, or kSeveralWarps.
    const void* code;
  };
  using Cell = std::array<Record, 4>;  // By Access.

  static constexpr u32 kSeveralLanes = kMaxBlockThreads;
  static constexpr u32 kSeveralWarps = 2 * kMaxBlockThreads;

  static bool same_warp(u32 maker, u32 thread) {
    return maker != kSeveralWarps && maker % kMaxBlockThreads / kWarpSize == thread / kWarpSize;
  }
  bool is_ordered(const Record& earlier, u32 thread) const;
  void access_cell(Cell& cell, u32 offset, Access kind, u32 thread, const void* code);
  void split_word(u32 word);

  u64 clock_ = 0;  // Never reset, so that the cells need no clearing.
  u64 barrier_time_ = 0;
  u64 warp_time_[kMaxBlockThreads / kWarpSize] = {};
  // One cell per four bytes, until a narrower access splits the word.
  std::vector<Cell> words_;
  std::vector<Cell> bytes_;
  std::vector<u32> first_byte_cell_;
};

}  // namespace fastsort::emulator
