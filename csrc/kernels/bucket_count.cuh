// One read of the keys: the exact size of every bucket.
#pragma once

#include "../buckets.cuh"
#include "../keys.cuh"

namespace fastsort {

template <class Word>
struct BucketCountShared {
  BucketMap<Word> map;
  u32* pairs;  // Two 16-bit counters each: 65,536 full ones would not fit.

  template <class Arena>
  FS_HOST_DEVICE BucketCountShared(Arena& arena, u32 cells, int bucket_bits)
      : map(arena, cells), pairs(arena.template take<u32>(1u << (bucket_bits - 1))) {}
};

// The thread that wraps a counter sees it in the old value, and settles the carry in `totals`.
FS_DEVICE void count_in_pair(u32* pairs, u32* totals, u32 bucket) {
  const int shift = bucket % 2 * 16;
  const u32 old = atomic_add(pairs + bucket / 2, 1u << shift);
  if (u16(old >> shift) != 0xffff) return;
  atomic_add(totals + bucket, 1u << 16);
  if (shift == 0) atomic_add(totals + bucket + 1, (old == ~0u ? 1u << 16 : 0) - 1);
}

template <class Word>
FS_KERNEL(kMaxThreads, 1)
bucket_count_kernel(FS_PARAMETER BucketJob job) {
  if (is_closed(job.attempt_gate())) return;
  LookBack::clear(job.look_back, job.sweep_tiles);
  const u32 buckets = 1u << job.map.bucket_bits;
  const auto shared = carve_shared<BucketCountShared<Word>>(job.map.cells, job.map.bucket_bits);
  shared.map.load(job.map);
  fill_in_block(shared.pairs, buckets / 2, 0u);
  sync_block();

  const auto count = [&](const Tile& tile) {
    const Stripe<kBucketCountItems> stripe(tile.keys);
    Word keys[kBucketCountItems];
    load_stripe<Word>(keys, job.sample.keys, job.tiling.source_offset(tile),
                      job.tiling.equal.source.step, stripe);
    KeyOrder<Word>(job.sample.key, sizeof(Word)).apply(keys);
    shared.map.with_map(job.map.position_shift(), [&](auto bucket_of) {
      FS_UNROLL
      for (Word& key : keys) key = bucket_of(key);
    });
    u32* totals = job.counts + i64(tile.row_number) * buckets;
    stripe.for_each([&](int i) { count_in_pair(shared.pairs, totals, u32(keys[i])); });
  };
  const auto flush = [&](u32 row) {
    sync_block();
    for (u32 bucket = thread_index(); bucket < buckets; bucket += block_threads()) {
      const u32 keys = u16(shared.pairs[bucket / 2] >> bucket % 2 * 16);
      if (keys) atomic_add(job.counts + i64(row) * buckets + bucket, keys);
    }
    sync_block();
    fill_in_block(shared.pairs, buckets / 2, 0u);
    sync_block();
  };
  job.tiling.visit_share(count, flush);
}

}  // namespace fastsort
