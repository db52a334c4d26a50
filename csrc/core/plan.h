// What the Python plan decides. The C++ side carries a plan out and chooses nothing.
#pragma once

#include "core/types.h"

namespace fastsort {

// How raw bits map to ordered words; see keys.cuh.
struct KeyType {
  int bytes;
  u64 infinity;  // The bits of +inf, 0 for integers, and 1 for bool.
  u64 flip;      // The sign bit of a signed integer, and then every bit if descending.
};

// A vector of keys in device memory.
struct Column {
  Address keys;
  i64 step;
  KeyType key;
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
};

struct NetworkPlan {
  u32 blocks;
  int width_bits;  // Rows are padded to this power of two. Ragged rows take all widths up to it.
};

struct SamplePlan {
  u32 size;   // A multiple of 32, up to 32,768.
  u32 slots;  // Of the table that counts repeats: a power of two.
};

// What travels through the bucket route.
struct EntryType {
  int key_bytes;
  bool has_index;
  int value_bytes;  // 0, 4 or 8. A value needs an index.
};

struct LevelPlan {
  u32 bucket_keys;    // The mean size of a bucket.
  u32 most_buckets;   // Of a segment: under a quarter of the bins of a block that partitions.
  u32 most_cells;     // A multiple of 8.
  u32 group_buckets;  // Those that a block of the next kernel takes at once.
  u32 sample_stride;
  u32 choose_threads;
};

struct BucketPlan {
  EntryType entry;
  int plain_passes;  // Keys that need no more passes than this are left to the plain route.
  u32 streaming_blocks;
  // The levels that are not needed are zeroed.
  LevelPlan first;
  LevelPlan middle;
  LevelPlan last;
};

// The entries of each sorted row that are written. Routes that sweep take no `first`.
struct Selection {
  i64 first;
  i64 count;    // 0: all.
  bool median;  // Each row's NaNs decide its `first`.
  bool skips_nans;
};

struct SelectPlan {
  u32 parts;  // The blocks of one row.
  u32 threads;
  u32 samples;  // At most.
  // For an answer near the start: which of the warps' least samples bounds it, from 1. Otherwise 0.
  u32 minimum;
  u32 groups;  // Of 32 such warps, for a team. It takes the loosest of their bounds.
  u32 margin;  // Of a sorted sample's bounds from the answer, in 16ths of a standard deviation.
  // For selection by a team of blocks.
  u32 chunk_keys;  // Those that a block sifts before it empties its stage.
  u32 long_list;
  u32 short_list;  // One block takes over from this few entries.
};

enum class Route {
  kNetwork,
  kBlock,
  kSlices,
  kSweep,
  kTwoPass,
  kBools,
  kBuckets,
  kRagged,
  kWarpSelect,
  kBlockSelect
};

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
  Selection selection;
  NetworkPlan network;
  Grid small_block;  // Ragged only.
  Grid block;
  SweepPlan sweep;
  BucketPlan buckets;
  SelectPlan select;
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
