// One run of the onesweep kernels over long rows.
#pragma once

#include "block/lookback.cuh"
#include "core/enqueue.cuh"
#include "core/records.cuh"
#include "core/rows.cuh"
#include "routes/onesweep/schedule.cuh"

namespace fastsort {

// Zeroed before the run.
struct SweepState {
  Survey survey;
  u32 next_ticket;
  u32 finished_tiles;
};

struct SweepJob {
  Gate gate;
  KeyType key;
  SweepPlan plan;
  Tiling tiling;
  Records source;
  Records sink;
  // The last pass reads `near`, the one before it `far`, and so on; `far` may be part of the sink.
  Records near;
  Records far;
  SweepState* state;
  Counters histograms;  // [row][digit place][digit], zeroed.
  Counters look_back;   // [tile][digit]
};

constexpr u32 kMaxSweepThreads = 512;

// As many as leave no spills in the 64 registers that two full blocks allow.
constexpr int sweep_items(int key_bytes, int payload_bytes) {
  if (key_bytes == 8 && payload_bytes == 0) return 12;
  const int registers = (key_bytes == 8 ? 2 : 1) + payload_bytes / 4;
  return registers == 1 ? 20 : registers == 2 ? 14 : registers == 3 ? 10 : 8;
}

}  // namespace fastsort
