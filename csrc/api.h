// What the bindings call. Each function only puts work on the queue.
#pragma once

#include <vector>

#include "plan.h"
#include "queue.h"

namespace fastsort {

Footprint sweep_footprint(int key_bytes, int payload_bytes, u32 threads);
Footprint block_footprint(int key_bytes, int staged_payload_bytes, u32 threads);
u32 row_tile_keys();

namespace buckets {
constexpr u32 kCellsPerBucket = 16;
constexpr u32 kMostCells = 4096;

u32 most_buckets(EntryType type);
Footprint choose_footprint(int key_bytes, u32 most_buckets, u32 threads);
Footprint finish_footprint(EntryType type);
}  // namespace buckets

// No output shares memory with an input.
struct SortArrays {
  Address keys;
  Address payloads;
  Address offsets;
  Address sorted_keys;
  Address sorted_payloads;
  Address workspace;
  Gate gate;
  Address shortened_length;  // Optional, for a single row that sweeps: a u32, at least 1.
};

// Returns the bytes of workspace that it used, which a rehearsal tells in advance.
size_t sort(Queue& queue, const SortPlan& plan, const SortArrays& arrays);

void transpose(Queue& queue, const TransposePlan& plan, Address source, int source_bytes,
               Address sink, int sink_bytes);

// Rows of `words` words, each `word_bytes` wide.
struct GatherArray {
  Address source;
  Address sink;
  i64 source_row_stride;  // In words.
  i64 words;
  int word_bytes;
};

void gather(Queue& queue, const std::vector<GatherArray>& arrays, Address order, int index_bytes,
            i64 rows, u32 blocks);

// sink[positions[i]] = values[i], from 32-bit arrays.
void scatter(Queue& queue, Address positions, Address values, Address sink, int sink_bytes,
             i64 length, Address shortened_length, Gate gate, u32 blocks);

struct Column {
  Address keys;
  i64 step;
  KeyType key;
};

constexpr int kMaxColumns = 32;

// `ranges` gets two u64 for each column: the greatest ordered key, and the least one inverted.
void measure_columns(Queue& queue, const std::vector<Column>& columns, i64 length, Address ranges,
                     u32 blocks);

struct PackArrays {
  Address ranges;
  Address words;
  Address needed;      // Optional: a u32 that gets whether the word holds any bit.
  Address order;       // Optional: the int64 positions to pack, in place of 0, 1, ...
  Address order_copy;  // With `order`: gets a copy of it.
  int order_copy_bytes;
};

// Makes 64-bit word number `word` of the columns laid end to end, the first column lowest.
void pack_columns(Queue& queue, const std::vector<Column>& columns, i64 length, int word,
                  const PackArrays& arrays, u32 blocks);

// A table that counts the keys of a narrow range. It is all one workspace; see tally.cuh.
struct TallyPlan {
  Column column;
  i64 length;
  u32 entries;  // A power of two, or 0 for no tally.
  bool first_positions;
  u32 blocks;
  Address workspace;
};

size_t tally_bytes(const TallyPlan& plan);
// The workspace starts with a u32 that ends up 1 if the keys do not fit the table, or else 0.
void tally(Queue& queue, const TallyPlan& plan);

// Sets the copies of frequent keys aside; see kernels/thin.cuh. Keys are 32- or 64-bit integers.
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
  Address shortened_length;
  TallyPlan tally;
  u32 blocks;
  Address workspace;
  Address total;  // An int64.
};

struct RunArrays {
  i64 size;  // Of all but the inverse. Runs past it are dropped; entries past the runs are padded.
  u64 fill;
  Address values;
  Address counts;
  Address index;
  Address inverse;
  Address order;  // Each key's position in the input; the identity if absent.
  int order_bytes;
  Address run_numbers;  // If present, gets a u32 for each key, and the caller scatters them.
};

size_t run_search_bytes(u32 blocks);
void count_runs(Queue& queue, const RunSearch& search);
void write_runs(Queue& queue, const RunSearch& search, const RunArrays& arrays);

}  // namespace fastsort
