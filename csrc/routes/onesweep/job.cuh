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

}  // namespace fastsort
