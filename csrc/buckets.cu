// Instantiates and launches the kernels that choose buckets.
#include "api.h"
#include "kernels/bucket_count.cuh"
#include "kernels/bucket_group.cuh"
#include "kernels/bucket_map.cuh"
#include "kernels/draw.cuh"

namespace fastsort {

Footprint bucket_count_footprint(int key_bytes, u32 threads, u32 cells, int bucket_bits) {
  return with_word_type(key_bytes, [&](auto word) {
    // The kernel that groups the buckets has as many counters.
    return Footprint{threads * kBucketCountItems,
                     greater(shared_bytes<BucketCountShared<decltype(word)>>(cells, bucket_bits),
                             shared_bytes<BucketGroupShared>(bucket_bits))};
  });
}

void enqueue_draw(Queue& queue, const Sample& sample) {
  const LaunchShape shape{divide_up(sample.plan.size, kDrawThreads), kDrawThreads, 0};
  with_word_type(sample.key.bytes, [&](auto word) {
    enqueue<draw_kernel<decltype(word)>>(queue, "draw", shape, 0, sample);
  });
}

void enqueue_bucket_choice(Queue& queue, const BucketJob& job) {
  const BucketPlan& plan = job.plan;
  with_word_type(job.sample.key.bytes, [&](auto word) {
    using Word = decltype(word);
    enqueue_draw(queue, job.sample);
    const LaunchShape sample{1, lesser(plan.sample.size, kMaxThreads),
                             shared_bytes<MapShared<Word>>(plan.cells, plan.sample.slots)};
    enqueue<bucket_map_kernel<Word>>(queue, "bucket_map", sample, plan.sample.size, job);

    const Grid grid = plan.count_grid;
    const Footprint tile =
        bucket_count_footprint(job.sample.key.bytes, grid.threads, plan.cells, plan.bucket_bits);
    enqueue<bucket_count_kernel<Word>>(
        queue, "bucket_count", {grid.blocks, grid.threads, tile.shared_bytes}, tile.keys, job);

    const u32 warps = divide_up(1u << plan.bucket_bits, kBucketsPerThread * kWarpSize);
    const LaunchShape group{u32(job.tiling.equal.count), warps * kWarpSize,
                            shared_bytes<BucketGroupShared>(plan.bucket_bits)};
    enqueue<bucket_group_kernel<Word>>(queue, "bucket_group", group, 0, job);
  });
}

}  // namespace fastsort
