// What the Python plan decides. The C++ side carries a plan out and chooses nothing.
#pragma once

#include "types.h"

namespace fastsort {

// How raw bits map to their place in the order; see keys.cuh.
struct KeyType {
  int bytes;
  u64 infinity;  // The bits of +inf, or 0 for integers.
  u64 flip;      // The sign bit of a signed integer, and then every bit if descending.
};

// Key `i` of row `r` lies at r / inner * outer_stride + r % inner * inner_stride + i * step.
struct Layout {
  i64 inner;
  i64 outer_stride;
  i64 inner_stride;
  i64 step;
  // In a tile of several rows, 2^group_bits rows lie closer together than a row's own keys.
  int group_bits;
};

struct Grid {
  u32 blocks;
  u32 threads;
};

struct SweepPlan {
  Grid grid;
  u32 histogram_blocks;
  bool wide_counters;
  int match_bits;
  int low_bit;  // Lower bits of an integer key are ignored.
};

struct BlockPlan {
  Grid grid;
  // Limits on the comparisons a key needs among its bin's neighbours; see block/sort.cuh.
  u32 refine_above;
  u32 radix_above;
};

struct NetworkPlan {
  u32 blocks;
  int width_bits;  // Rows are padded to this power of two. Ragged rows take all widths up to it.
};

struct SamplePlan {
  u32 size;   // A multiple of 32, up to 32,768.
  u32 slots;  // Of the table that counts repeats: a power of two.
};

struct BucketPlan {
  int bucket_bits;  // For each row: 8 to 16.
  u32 cells;
  SamplePlan sample;
  u32 pivot_hits;    // A key sampled this often may get a bucket of its own.
  int plain_passes;  // Keys that need no more passes than this are left to the plain route.
  Grid count_grid;
  i64 oversize_budget;    // With more keys than this in oversized buckets, the plain route runs.
  u32 oversized_buckets;  // Or with more oversized buckets than this.
  Grid sweep_grid;
};

enum class Route { kNetwork, kBlock, kSweep, kBuckets, kRagged };

struct SortPlan {
  Route route;
  KeyType key;
  bool writes_keys;
  int given_payload_bytes;    // 0: the payload is the key's position.
  int carried_payload_bytes;  // Between passes: 0, 4 or 8.
  int written_payload_bytes;  // 0: there is no payload.
  i64 rows;                   // Ragged: the number of segments.
  i64 length;                 // Ragged: the number of keys in all.
  int offset_bytes;           // Ragged only.
  Layout source;
  Layout sink;  // Dense, on routes that sweep.
  NetworkPlan network;
  BlockPlan small_block;  // Ragged only.
  BlockPlan block;
  SweepPlan sweep;
  BucketPlan buckets;
};

struct TransposePlan {
  i64 rows;
  i64 length;
  Layout source;
  Layout sink;
  int width_bits;  // Of a tile.
};

// What a block of a given size holds and needs.
struct Footprint {
  u32 keys;
  u32 shared_bytes;
};

}  // namespace fastsort
