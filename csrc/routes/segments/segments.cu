#include "routes/segments/route.h"

#include <optional>

#include "routes/buckets/route.h"
#include "routes/onesweep/route.h"
#include "routes/rows/api.h"
#include "routes/rows/route.h"
#include "routes/segments/bin_segments.cuh"

namespace fastsort {
namespace {

// All but its lists.
BinJob bin_job(const SortJob& sort) {
  const SortPlan& plan = sort.plan;
  BinJob job{};
  job.offsets = sort.offsets;
  job.segments = plan.rows;
  job.keys = sort.keys();
  for (int bits = 1; bits <= plan.network.width_bits; ++bits) job.longest[bits - 1] = 1 << bits;
  job.longest[BinJob::kSmallBlock] =
      block_footprint(plan.key.bytes, 0, plan.small_block.threads).keys;
  job.longest[BinJob::kBlock] = block_footprint(plan.key.bytes, 0, plan.block.threads).keys;
  return job;
}

u64 most_longer_than(const BinJob& job, i64 length) {
  return min(job.segments, job.keys / (length + 1));
}

// `sizes` has a word for each list, and then two for the long spans.
void take_lists(BinJob& job, u64* sizes, Workspace& workspace) {
  u32 shorter = 0;
  for (int list = 0; list < BinJob::kLists; ++list) {
    if (!job.longest[list]) continue;
    const u64 capacity = most_longer_than(job, shorter);
    job.lists[list] = {workspace.take<u64>(capacity), sizes + list, capacity};
    shorter = job.longest[list];
  }
  const u64 capacity = most_longer_than(job, shorter);
  job.long_spans = {workspace.take<LongSpan>(capacity), sizes + BinJob::kLists,
                    sizes + BinJob::kLists + 1, u32(capacity), shorter + 1};
}

void enqueue_bins(Queue& queue, const BinJob& job, int offset_bytes) {
  const LaunchShape shape{u32(divide_up(job.segments, i64(kBinThreads))), kBinThreads,
                          shared_bytes<BinShared>()};
  if (offset_bytes == 8) {
    enqueue<bin_segments_kernel<i64>>(queue, "bin_segments", shape, 0, job);
  } else {
    enqueue<bin_segments_kernel<int>>(queue, "bin_segments", shape, 0, job);
  }
}

}  // namespace

void sort_segments(Queue& queue, const SortJob& sort, Workspace& workspace) {
  const SortPlan& plan = sort.plan;
  BinJob bins = bin_job(sort);
  const u32 longest_on_chip = bins.longest[BinJob::kBlock];
  const i64 most_long = most_longer_than(bins, longest_on_chip);
  std::optional<buckets::Route> by_buckets;
  if (most_long && plan.buckets.first.bucket_keys) {
    by_buckets.emplace(sort, workspace, u32(most_long), longest_on_chip + 1);
  }
  u64* list_sizes = workspace.take<u64>(BinJob::kLists + 2);
  SweepJob sweep = take_sweep_job(sort, most_long, workspace);
  enqueue_zero(queue, workspace);

  take_lists(bins, list_sizes, workspace);
  bins.tile_keys = sweep.tiling.tile_keys;
  sweep.tiling.list = bins.long_spans;
  enqueue_bins(queue, bins, plan.offset_bytes);

  // The long segments go first, since their second buffer may be part of the sink.
  if (by_buckets) {
    by_buckets->enqueue(queue, sweep, workspace);
  } else if (most_long) {
    enqueue_sweep(queue, sort, sweep, workspace);
  }
  if (const SpanList list = bins.lists[BinJob::kBlock]; list.capacity) {
    sort_by_block(queue, sort, plan.block, list);
  }
  if (const SpanList list = bins.lists[BinJob::kSmallBlock]; list.capacity) {
    sort_by_block(queue, sort, plan.small_block, list);
  }
  sort_by_network(queue, sort, bins.lists);
}

}  // namespace fastsort
