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
  Address marks;  // If present, gets RunMarks, from which the caller makes the inverse.
};

size_t run_search_bytes(const RunSearch& search);
// Fills the tally, if any. Returns where a sort may leave its hints.
Address begin_run_search(Queue& queue, const RunSearch& search);
void count_runs(Queue& queue, const RunSearch& search);
void write_runs(Queue& queue, const RunSearch& search, const RunArrays& arrays);

// The runs of 32 sorted keys.
struct alignas(8) RunMarks {
  u32 starts;       // A bit for each key that starts one.
  u32 earlier_run;  // That of the key before these.
};

// Makes a large inverse from marks and 32-bit positions; see invert.cuh.
struct InvertPlan {
  i64 length;
  Gate gate;
  u32 tile_bits;
  u32 window_bits;    // With `tile_bits`, at most 32.
  u32 part_bits;      // 0 if a window fits in shared memory.
  Address workspace;  // It starts with the marks.
  Address order;      // Is overwritten.
};

size_t invert_bytes(const InvertPlan& plan);
u32 invert_shared_bytes(u32 tile_bits, u32 window_bits);
u32 most_windows(u32 tile_bits);
void sort_by_window(Queue& queue, const InvertPlan& plan);
void write_windows(Queue& queue, const InvertPlan& plan, Address sink, int sink_bytes);

}  // namespace fastsort
