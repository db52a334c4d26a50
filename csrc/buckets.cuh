// The steps that choose buckets for long rows, and decide whether to use them.
#pragma once

#include "sample.cuh"
#include "sweep.cuh"

namespace fastsort {

// Zeroed before the run. The sample decides `attempt`; exact counts may then overrule `route`.
struct BucketState {
  static constexpr u32 kBuckets = 1;
  static constexpr u32 kPlain = 2;

  u32 attempt;
  u32 route;
  u64 oversized_keys;
};

struct BucketJob {
  Sample sample;
  BucketPlan plan;
  Tiling tiling;
  BucketState* state;
  StoredBucketMap map;
  u32* counts;  // [row][bucket], zeroed.

  // For the passes that partition the keys.
  Counters histograms;
  Counters look_back;
  u32 sweep_tiles;

  // What is left to sort afterwards.
  SpanList pieces;
  u32 piece_keys;
  LongSpanList oversized;
  u32 oversized_tile_keys;

  FS_DEVICE Gate attempt_gate() const { return {&state->attempt, BucketState::kBuckets}; }
};

void enqueue_bucket_choice(Queue& queue, const BucketJob& job);

// The keys that a thread of the counting kernel takes from each tile.
constexpr int kBucketCountItems = 12;
// The consecutive buckets that one thread packs into pieces.
constexpr u32 kBucketsPerThread = 64;

}  // namespace fastsort
