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

 public:
  template <class Arena>
  FS_HOST_DEVICE RunMap(Arena& arena, u32 threads)
      : first_runs_(arena.template take<u32>(threads / kWarpSize)),
        words_(arena.template take<Marks>(threads * kItems / kWarpSize)),
        shifts_(arena.template take<u32>(threads * kItems)) {}

  // Barriers must come between these three steps.
  FS_DEVICE void clear() const {
    if (thread_index() < block_threads() * kItems / kWarpSize) words_[thread_index()].bits = 0;
  }

  // Runs are numbered in order, and none is empty. `shift` leads from a position to its entry.
  FS_DEVICE void add(u32 run, u32 begin, u32 end, u32 shift) const {
    shifts_[run] = shift;
    if (begin % OwnStripe::kWarpKeys) {
      atomic_or(&words_[begin / kWarpSize].bits, 1u << begin % kWarpSize);
    }
    FS_NO_UNROLL
    for (u32 warp = divide_up(begin, OwnStripe::kWarpKeys); warp * OwnStripe::kWarpKeys < end;
         ++warp) {
      first_runs_[warp] = run;
    }
  }

  // In a warp that has any positions. Items past the end repeat the last.
  FS_DEVICE void locate(u32 (&sources)[kItems], u32 length) const {
    Marks* words = words_ + warp_index() * kItems;
    const u32 runs = lane_index() < kItems ? count_ones(words[lane_index()].bits) : 0;
    const u32 first_run = first_runs_[warp_index()] + warp_inclusive_sum(runs) - runs;
    if (lane_index() < kItems) words[lane_index()].first_run = first_run;
    sync_warp();
    const u32 first = OwnStripe(length).first;
    // In this form, no sum for each item is hoisted into a register of its own.
    const int to_last = int(length - 1 - first);
    FS_UNROLL
    for (int i = 0; i < kItems; ++i) {
      const Marks word = words[i];
      const u32 run = word.first_run + count_ones(word.bits << (kWarpSize - 1 - lane_index()));
      sources[i] = first + min(i * kWarpSize, to_last) + shifts_[run];
    }
  }

  FS_DEVICE u32 first_entry() const { return shifts_[0]; }

 private:
  // For 32 positions.
  struct alignas(8) Marks {
    u32 bits;
    u32 first_run;
  };

  u32* first_runs_;  // For each warp: the run of its first position.
  Marks* words_;
  u32* shifts_;
};

}  // namespace fastsort
