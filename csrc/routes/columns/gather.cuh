// Moves data by a permutation.
#pragma once

#include "api.h"
#include "core/enqueue.cuh"
#include "core/records.cuh"

namespace fastsort {

constexpr u32 kMoveThreads = 256;
constexpr int kMoveItems = 4;  // Independent accesses in flight for each thread.
constexpr u32 kMoveTile = kMoveThreads * kMoveItems;

struct GatherJob {
  static constexpr int kMaxArrays = 64;

  GatherArray arrays[kMaxArrays];
  int count;
  const void* order;
  i64 rows;
};

// Consecutive threads write consecutive words, however wide a row is.
template <class Word, class Index>
FS_DEVICE void gather_array(const GatherArray& array, const Index* order, i64 rows) {
  const i64 total = rows * array.words;
  for (i64 tile = i64(block_index()) * kMoveTile; tile < total;
       tile += i64(grid_blocks()) * kMoveTile) {
    const i64 first = tile + thread_index();
    Word words[kMoveItems]{};
    FS_UNROLL
    for (int i = 0; i < kMoveItems; ++i) {
      const i64 at = first + i * kMoveThreads;
      if (at >= total) continue;
      const i64 row = array.words == 1 ? at : at / array.words;
      const i64 from = i64(order[row]) * array.source_row_stride + (at - row * array.words);
      words[i] = as<const Word>(array.source)[from];
    }
    FS_UNROLL
    for (int i = 0; i < kMoveItems; ++i) {
      const i64 at = first + i * kMoveThreads;
      if (at < total) as<Word>(array.sink)[at] = words[i];
    }
  }
}

template <class Index>
FS_KERNEL(kMoveThreads, 4)
gather_kernel(FS_PARAMETER GatherJob job) {
  const Index* order = static_cast<const Index*>(job.order);
  for (int i = 0; i < job.count; ++i) {
    const GatherArray& array = job.arrays[i];
    if (array.word_bytes == sizeof(Quad)) {
      gather_array<Quad>(array, order, job.rows);
    } else {
      with_width<u64>(array.word_bytes,
                      [&](auto type) { gather_array<decltype(type)>(array, order, job.rows); });
    }
  }
}

struct ScatterJob {
  Gate gate;
  const u32* positions;
  const u32* values;
  void* sink;
  i64 length;
  const u32* shortened_length;
};

// Blocks go in order, so positions that are grouped by their top digit meet in L2.
template <class Stored>
FS_KERNEL(kMoveThreads, 4)
scatter_kernel(FS_PARAMETER ScatterJob job) {
  if (is_closed(job.gate)) return;
  const i64 length = shortened(job.length, job.shortened_length);
  for (i64 begin = i64(block_index()) * kMoveTile; begin < length;
       begin += i64(grid_blocks()) * kMoveTile) {
    const Stripe<kMoveItems> stripe(u32(lesser(length - begin, i64(kMoveTile))));
    u32 positions[kMoveItems];
    u32 values[kMoveItems];
    load_stripe<u32>(positions, job.positions, begin, 1, stripe);
    load_stripe<u32>(values, job.values, begin, 1, stripe);
    stripe.for_each([&](int i) { static_cast<Stored*>(job.sink)[positions[i]] = values[i]; });
  }
}

}  // namespace fastsort
