// Instantiates and launches the kernels that choose buckets.
#include "api.h"
#include "kernels/bucket_count.cuh"
#include "kernels/bucket_group.cuh"
#include "kernels/bucket_sample.cuh"

namespace fastsort {

Footprint bucket_count_footprint(int key_bytes, u32 threads, u32 cells, int bucket_bits) {
  return with_word_type(key_bytes, [&](auto word) {
    // The kernel that groups the buckets has as many counters.
    return Footprint{threads * kBucketCountItems,
                     greater(shared_bytes<BucketCountShared<decltype(word)>>(cells, bucket_bits),
                             shared_bytes<BucketGroupShared>(bucket_bits))};
  });
}

void enqueue_bucket_choice(Queue& queue, const BucketJob& job) {
  const BucketPlan& plan = job.plan;
  with_word_type(job.key.bytes, [&](auto word) {
    using Word = decltype(word);
    const LaunchShape draw{divide_up(plan.samples, kDrawThreads), kDrawThreads, 0};
    enqueue<bucket_draw_kernel<Word>>(queue, "bucket_draw", draw, 0, job);
    const LaunchShape sample{1, lesser(plan.samples, kMaxThreads),
                             shared_bytes<SampleShared<Word>>(plan.cells, plan.sample_slots)};
    enqueue<bucket_map_kernel<Word>>(queue, "bucket_map", sample, plan.samples, job);

    const Grid grid = plan.count_grid;
    const Footprint tile =
        bucket_count_footprint(job.key.bytes, grid.threads, plan.cells, plan.bucket_bits);
    enqueue<bucket_count_kernel<Word>>(
        queue, "bucket_count", {grid.blocks, grid.threads, tile.shared_bytes}, tile.keys, job);

    const u32 warps = divide_up(1u << plan.bucket_bits, kBucketsPerThread * kWarpSize);
    const LaunchShape group{u32(job.tiling.equal.count), warps * kWarpSize,
                            shared_bytes<BucketGroupShared>(plan.bucket_bits)};
    enqueue<bucket_group_kernel<Word>>(queue, "bucket_group", group, 0, job);
  });
}

}  // namespace fastsort
