// Moves data by a permutation.
#pragma once

#include "core/enqueue.cuh"
#include "core/records.cuh"
#include "routes/columns/api.h"

namespace fastsort {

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
  for (i64 tile = i64(block_index()) * kGatherTile; tile < total;
       tile += i64(grid_blocks()) * kGatherTile) {
    const i64 first = tile + thread_index();
    Word words[kGatherItems]{};
    FS_UNROLL
    for (int i = 0; i < kGatherItems; ++i) {
      const i64 at = first + i * kGatherThreads;
      if (at >= total) continue;
      const i64 row = array.words == 1 ? at : at / array.words;
      const i64 from = i64(order[row]) * array.source_row_stride + (at - row * array.words);
      words[i] = as<const Word>(array.source)[from];
    }
    FS_UNROLL
    for (int i = 0; i < kGatherItems; ++i) {
      const i64 at = first + i * kGatherThreads;
      if (at < total) as<Word>(array.sink)[at] = words[i];
    }
  }
}

template <class Index>
FS_KERNEL(kGatherThreads, kGatherBlocks)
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

}  // namespace fastsort
