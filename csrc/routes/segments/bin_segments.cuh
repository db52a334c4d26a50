// Checks the offsets of ragged segments, and lists each segment by its length.
#pragma once

#include "routes/rows/job.cuh"

namespace fastsort {

struct BinJob {
  static constexpr int kSmallBlock = kMaxWidthBits;
  static constexpr int kBlock = kMaxWidthBits + 1;
  static constexpr int kLists = kMaxWidthBits + 2;

  const void* offsets;
  i64 segments;
  i64 keys;
  SpanList lists[kLists];  // One for each width of the network, then the two block sizes.
  u32 longest[kLists];     // Rising, or 0 for a list that is not in use.
  LongSpanList long_spans;
  u32 tile_keys;
};

struct BinShared {
  u64* first_slots;
  u32* counts;

  template <class Arena>
  FS_HOST_DEVICE explicit BinShared(Arena& arena)
      : first_slots(arena.template take<u64>(BinJob::kLists)),
        counts(arena.template take<u32>(BinJob::kLists)) {}
};

// This thread's segment; an empty one past the last.
template <class Offset>
FS_DEVICE Span read_segment(const BinJob& job) {
  const i64 segment = grid_thread_index();
  i64 begin = 0;
  i64 length = 0;
  if (segment < job.segments) {
    begin = static_cast<const Offset*>(job.offsets)[segment];
    const i64 end = static_cast<const Offset*>(job.offsets)[segment + 1];
    const bool valid = 0 <= begin && begin <= end && end <= job.keys &&
                       (segment > 0 || begin == 0) &&
                       (segment < job.segments - 1 || end == job.keys);
    if (valid) {
      length = end - begin;
    } else {
      fail("segmented_sort: offsets must rise from 0 to the length of the input");
    }
  }
  return {begin, length};
}

// The block reserves its slots in each list with one atomic.
FS_DEVICE void list_span(const BinJob& job, const BinShared& shared, Span span) {
  int list = 0;
  while (list < BinJob::kLists && span.length > job.longest[list]) ++list;
  const bool on_chip = span.length > 0 && list < BinJob::kLists;
  const u32 arrival = on_chip ? atomic_add(shared.counts + list, 1u) : 0;
  sync_block();
  if (const u32 own = thread_index(); own < BinJob::kLists && shared.counts[own]) {
    shared.first_slots[own] = atomic_add(job.lists[own].size, u64(shared.counts[own]));
  }
  sync_block();
  if (on_chip) {
    job.lists[list].put(shared.first_slots[list] + arrival, span);
  } else if (span.length > 0) {
    job.long_spans.append(span, job.tile_keys);
  }
}

template <class Offset>
FS_KERNEL(kBinThreads, kBinBlocks)
bin_segments_kernel(FS_PARAMETER BinJob job) {
  const auto shared = carve_shared<BinShared>();
  fill_in_block(shared.counts, BinJob::kLists, 0u);
  sync_block();
  list_span(job, shared, read_segment<Offset>(job));
}

}  // namespace fastsort
