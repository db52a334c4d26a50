// One block for each row turns bucket sizes into work: digit histograms for the passes, pieces for
// the on-chip finish, and a list of the buckets that are too large for it.
#pragma once

#include "../buckets.cuh"

namespace fastsort {

struct BucketGroupShared {
  u32* partials;
  u64* first_slot;
  u32* histograms;
  u32* holds_one_key;  // A bit for each bucket.
  u16* counts;         // Saturated, and padded so that each thread walks its own bank.

  template <class Arena>
  FS_HOST_DEVICE BucketGroupShared(Arena& arena, int bucket_bits)
      : partials(arena.template take<u32>(2 * kWarpSize)),
        first_slot(arena.template take<u64>(1)),
        histograms(arena.template take<u32>(2 * kRadix)),
        holds_one_key(arena.template take<u32>(divide_up(1 << bucket_bits, kWarpSize))),
        counts(arena.template take<u16>(padded(1u << bucket_bits))) {}

  static FS_HOST_DEVICE u32 padded(u32 bucket) { return bucket + bucket / kBucketsPerThread * 2; }
};

template <class Word>
class BucketGroupBlock {
 public:
  FS_DEVICE explicit BucketGroupBlock(const BucketJob& job)
      : job_(job),
        shared_(carve_shared<BucketGroupShared>(job.map.bucket_bits)),
        buckets_(1u << job.map.bucket_bits),
        counts_(job.counts + i64(block_index()) * buckets_),
        first_(lesser(thread_index() * kBucketsPerThread, buckets_)),
        end_(lesser(first_ + kBucketsPerThread, buckets_)) {}

  FS_DEVICE void run() const {
    fill_in_block(shared_.histograms, 2 * kRadix, 0u);
    fill_in_block(shared_.holds_one_key, divide_up(buckets_, u32(kWarpSize)), 0u);
    sync_block();
    mark_pivots();
    count_digits();
    sync_block();
    const u32 counters = divide_up(job_.map.bucket_bits, kDigitBits) * kRadix;
    for (u32 i = thread_index(); i < counters; i += block_threads()) {
      job_.histograms.add(i64(block_index()) * counters + i, shared_.histograms[i]);
    }

    // A dry run first, so that the block reserves its part of the list with one atomic.
    u32 pieces = 0;
    const u32 keys = u32(group(0, [&](i64, u32) { ++pieces; }, [](i64, u32) {}));
    const u32 keys_before = block_exclusive_sum(keys, shared_.partials);
    const u32 pieces_before = block_exclusive_sum(pieces, shared_.partials + kWarpSize);
    if (thread_index() == block_threads() - 1) {
      *shared_.first_slot = atomic_add(job_.pieces.size, u64(pieces_before + pieces));
    }
    sync_block();
    u64 slot = *shared_.first_slot + pieces_before;
    group(
        job_.tiling.equal.at(block_index()).sink + keys_before,
        [&](i64 begin, u32 length) { job_.pieces.put(slot++, begin, length); },
        [&](i64 begin, u32 length) { list_oversized(begin, length); });
  }

 private:
  static constexpr u32 kSaturated = 0xffff;

  FS_DEVICE void mark_pivots() const {
    const StoredBucketMap& map = job_.map;
    if (!map.header->has_pivots) return;
    for (u32 cell = thread_index(); cell < map.cells; cell += block_threads()) {
      const Word pivot = static_cast<const Word*>(map.pivots)[cell];
      const u64 location = map.header->scale.locate(pivot);
      if (location >> 32 != cell) continue;
      const u32 bucket = bucket_without_pivot(location, map.shares[cell], map.position_shift()) + 1;
      atomic_or(shared_.holds_one_key + bucket / kWarpSize, 1u << bucket % kWarpSize);
    }
  }

  FS_DEVICE void count_digits() const {
    using Share = Stripe<kRadix / kWarpSize>;  // The buckets of one high digit.
    for (u32 high = warp_index(); high < buckets_ / kRadix; high += block_warps()) {
      const Share stripe(buckets_, high);
      u32 counts[kRadix / kWarpSize];
      load_stripe<u32>(counts, counts_, 0, 1, stripe);
      u32 keys = 0;
      stripe.for_each([&](int i) {
        shared_.counts[shared_.padded(stripe.position(i))] = u16(lesser(counts[i], kSaturated));
        atomic_add(shared_.histograms + stripe.position(i) % kRadix, counts[i]);
        keys += counts[i];
      });
      keys = warp_sum(keys);
      if (lane_index() == 0) shared_.histograms[kRadix + high] = keys;
    }
  }

  // Packs this thread's buckets greedily. A bucket of one repeated key is in order already, so it
  // may be cut anywhere. Returns where the buckets end.
  template <class Piece, class Oversized>
  FS_DEVICE i64 group(i64 begin, Piece piece, Oversized oversized) const {
    const u32 capacity = job_.piece_keys;
    u32 length = 0;
    const auto close = [&] {
      if (length) piece(begin, length);
      begin += length;
      length = 0;
    };
    for (u32 bucket = first_; bucket < end_; ++bucket) {
      u32 keys = shared_.counts[shared_.padded(bucket)];
      if (keys == kSaturated) keys = counts_[bucket];
      if (length + keys > capacity) close();
      if (keys <= capacity) {
        length += keys;
      } else if (shared_.holds_one_key[bucket / kWarpSize] >> bucket % kWarpSize & 1) {
        while (keys) {
          length = lesser(keys, capacity);
          keys -= length;
          close();
        }
      } else {
        oversized(begin, keys);
        begin += keys;
      }
    }
    close();
    return begin;
  }

  FS_DEVICE void list_oversized(i64 begin, u32 length) const {
    const u64 keys = atomic_add(&job_.state->oversized_keys, u64(length)) + length;
    if (keys > u64(job_.plan.oversize_budget) ||
        !job_.oversized.append(begin, length, job_.oversized_tile_keys)) {
      store_relaxed(&job_.state->route, BucketState::kPlain);
    }
  }

  const BucketJob& job_;
  const BucketGroupShared shared_;
  const u32 buckets_;
  const u32* counts_;
  const u32 first_;
  const u32 end_;
};

template <class Word>
FS_KERNEL(kMaxThreads, 1)
bucket_group_kernel(FS_PARAMETER BucketJob job) {
  if (is_closed(job.attempt_gate())) return;
  BucketGroupBlock<Word>(job).run();
}

}  // namespace fastsort
