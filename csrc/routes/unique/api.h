// What Python calls for the unique family.
#pragma once

#include "core/plan.h"
#include "core/queue.h"

namespace fastsort {

// A table that counts the keys of a narrow range; see table.cuh.
struct TallyPlan {
  Column column;
  u32 entries;  // A power of two, or 0 for no tally.
  bool first_positions;
  u32 blocks;
};

// Sets the copies of frequent keys aside; see thin.cuh. Keys are 32- or 64-bit integers.
struct ThinPlan {
  Column column;
  i64 length;  // Up to 2^31.
  Gate gate;
  SamplePlan sample;
  u32 least_copies;  // With fewer repeats in the sample, the keys stay whole.
  u32 blocks;
  Address workspace;
  Address thinned;
};

// The start of the workspace. `route` stays 0 if the gate is closed.
struct ThinState {
  static constexpr u32 kWhole = 1;
  static constexpr u32 kThinned = 2;

  u32 route;
  u32 length;  // Of the keys that are left to sort, whole or thinned.
  u32 frequent_keys;
};

size_t thin_bytes(const ThinPlan& plan);
void thin(Queue& queue, const ThinPlan& plan);
void restore(Queue& queue, const ThinPlan& plan, Address thinned_inverse, Address inverse,
             Address counts, i64 size);

// Runs are found in the tally where there is one and it held, or else in the column.
struct RunSearch {
  Column column;
  i64 length;
  Address shortened_length;  // Optional: ThinState's.
  TallyPlan tally;
  u32 blocks;
  bool has_hints;
  bool finds_counts;
  Address workspace;
};

// The start of the workspace.
struct SearchState {
  u64 total;
  u32 overflowed;  // 1 if the keys do not fit the tally.
};

struct RunArrays {
  i64 size;  // Of all but the inverse. Runs past it are dropped; entries past the runs are padded.
  u64 fill;
  Address total;  // Optional: an int64.
  Address values;
  Address counts;
  Address first_positions;
  Address inverse;
  Address order;  // Each key's position in the input; the identity if absent.
  int order_bytes;
  Address run_numbers;  // If present, gets a u32 for each key, and the caller scatters them.
};

size_t run_search_bytes(const RunSearch& search);
// Fills the tally, if any. Returns where a sort may leave its hints.
Address begin_run_search(Queue& queue, const RunSearch& search);
void count_runs(Queue& queue, const RunSearch& search);
void write_runs(Queue& queue, const RunSearch& search, const RunArrays& arrays);

// sink[positions[i]] = values[i], from 32-bit arrays.
void scatter(Queue& queue, Address positions, Address values, Address sink, int sink_bytes,
             i64 length, Gate gate);

}  // namespace fastsort
