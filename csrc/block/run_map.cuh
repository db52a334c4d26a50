// Finds each position's entry, for a block that reads scattered runs as if they lay end to end.
//
// A bit marks the position at which each run begins, so counting bits finds a position's run.
#pragma once

#include "block/scan.cuh"
#include "core/records.cuh"

namespace fastsort {

template <int kItems>
class RunMap {
  using OwnStripe = Stripe<kItems>;
  static constexpr u32 kQuads = divide_up(kItems, 4);  // Of marks, for each warp.

 public:
  template <class Arena>
  FS_HOST_DEVICE RunMap(Arena& arena, u32 threads, u32 most_runs)
      : first_runs_(arena.template take<u32>(threads / kWarpSize)),
        marks_(arena.template take<Quad>(threads / kWarpSize * kQuads)),
        shifts_(arena.template take<u32>(most_runs)) {}

  // Barriers must come between these three steps.
  FS_DEVICE void clear() const {
    if (thread_index() < block_warps() * kQuads) marks_[thread_index()] = {};
  }

  // Runs are numbered in order, and none is empty. `shift` leads from a position to its entry.
  FS_DEVICE void add(u32 run, u32 begin, u32 end, u32 shift) const {
    shifts_[run] = shift;
    if (const u32 position = begin % OwnStripe::kWarpKeys) {
      u32* words = reinterpret_cast<u32*>(marks_ + begin / OwnStripe::kWarpKeys * kQuads);
      atomic_or(words + position / kWarpSize, 1u << position % kWarpSize);
    }
    FS_NO_UNROLL
    for (u32 warp = divide_up(begin, OwnStripe::kWarpKeys); warp * OwnStripe::kWarpKeys < end;
         ++warp) {
      first_runs_[warp] = run;
    }
  }

  // In a warp that has any positions. Items past the end repeat the last.
  FS_DEVICE void locate(u32 (&sources)[kItems], u32 length) const {
    u32 first_run = first_runs_[warp_index()];
    const u32 first = OwnStripe(length).first;
    // In this form, no sum for each item is hoisted into a register of its own.
    const int to_last = int(length - 1 - first);
    Quad marks;
    FS_UNROLL
    for (int i = 0; i < kItems; ++i) {
      if (i % 4 == 0) marks = marks_[warp_index() * kQuads + i / 4];
      const u32 run = first_run + count_ones(marks.words[i % 4] << (kWarpSize - 1 - lane_index()));
      first_run += count_ones(marks.words[i % 4]);
      sources[i] = first + min(i * kWarpSize, to_last) + shifts_[run];
    }
  }

  FS_DEVICE u32 first_entry() const { return shifts_[0]; }

 private:
  u32* first_runs_;  // For each warp: the run of its first position.
  Quad* marks_;
  u32* shifts_;
};

}  // namespace fastsort
