// Many blocks draw a sample of the keys, and then one builds the bucket map from it.
//
// A misleading sample costs one read of the keys and nothing more: exact counts judge the map.
#pragma once

#include "../buckets.cuh"
#include "../keys.cuh"

namespace fastsort {

template <class Word>
struct SampleShared {
  Word* key_partials;
  u32* partials;
  Survey* survey;
  u32* candidates;  // For each cell: the hits of its most frequent key, above a sample of that key.
  u32* weights;     // For each cell: its samples other than the pivot.
  u32* slots;       // A hash table: part of a key's hash, above its hits.

  template <class Arena>
  FS_HOST_DEVICE SampleShared(Arena& arena, u32 cells, u32 slot_count)
      : key_partials(arena.template take<Word>(4 * kWarpSize)),
        partials(arena.template take<u32>(2 * kWarpSize)),
        survey(arena.template take<Survey>(1)),
        candidates(arena.template take<u32>(cells)),
        weights(arena.template take<u32>(cells)),
        slots(arena.template take<u32>(slot_count)) {}
};

// Multiplication by 2^64 over the golden ratio, twice, with the high half mixed down between.
FS_DEVICE u64 scramble(u64 value) {
  constexpr u64 kGolden = 0x9e3779b97f4a7c15;
  value *= kGolden;
  return (value ^ value >> 32) * kGolden;
}

struct SamplePlace {
  i64 row;
  i64 column;

  // One key from each stratum, at a scrambled place, so that periodic input does not alias.
  FS_DEVICE SamplePlace(const BucketJob& job, u32 sample) {
    const i64 position = i64(sample * job.stratum + multiply_high(scramble(sample), job.stratum));
    const EqualRows& rows = job.tiling.equal;
    row = rows.count == 1 ? 0 : position / rows.length;
    column = position - row * rows.length;
  }
};

constexpr u32 kDrawThreads = 128;

// Each load misses every cache, and one multiprocessor keeps too few of them in flight.
template <class Word>
FS_KERNEL(kDrawThreads, 1)
bucket_draw_kernel(FS_PARAMETER BucketJob job) {
  const u32 sample = u32(grid_thread_index());
  if (is_closed(job.gate) || sample >= job.plan.samples) return;
  const SamplePlace place(job, sample);
  const EqualRows& rows = job.tiling.equal;
  const Word bits = static_cast<const Word*>(
      job.keys)[rows.at(place.row).source + place.column * rows.source.step];
  static_cast<Word*>(job.samples)[sample] = KeyOrder<Word>(job.key, sizeof(Word)).of(bits);
}

template <class Word>
class SampleBlock {
 public:
  FS_DEVICE explicit SampleBlock(const BucketJob& job)
      : job_(job),
        plan_(job.plan),
        shared_(carve_shared<SampleShared<Word>>(job.plan.cells, job.plan.sample_slots)),
        samples_(static_cast<const Word*>(job.samples)) {}

  FS_DEVICE void run() const {
    if (thread_index() == 0) *shared_.survey = {};
    fill_in_block(shared_.candidates, plan_.cells, 0u);
    fill_in_block(shared_.weights, plan_.cells, 0u);
    fill_in_block(shared_.slots, plan_.sample_slots, 0u);
    Range<Word> extremes;
    for_each_sample([&](u32, Word key) { extremes.include(key); });
    const Range<Word> range = survey(block_range(extremes, shared_.key_partials));

    const Schedule plain = schedule_passes(*shared_.survey, sizeof(Word));
    const bool attempt = count_ones(plain.digits) > plan_.plain_passes && range.low < range.high &&
                         range.high - range.low >= plan_.cells && build_map(range);
    if (thread_index() == 0) {
      job_.state->attempt = job_.state->route =
          attempt ? BucketState::kBuckets : BucketState::kPlain;
    }
  }

 private:
  static constexpr int kProbes = 4;

  FS_DEVICE bool build_map(Range<Word> range) const {
    const CellScale scale = scale_for(range);
    find_pivots(scale);
    for_each_sample([&](u32, Word key) {
      const u32 cell = u32(scale.locate(key) >> 32);
      if (!has_pivot(cell) || key != pivot(cell)) atomic_add(shared_.weights + cell, 1u);
    });
    sync_block();
    return write_map(scale);
  }

  template <class Body>
  FS_DEVICE void for_each_sample(Body body) const {
    using Share = Stripe<2>;
    for (u32 warp = warp_index(); warp * Share::kWarpKeys < plan_.samples; warp += block_warps()) {
      const Share stripe(plan_.samples, warp);
      Word keys[2];
      load_stripe<Word>(keys, samples_, 0, 1, stripe);
      stripe.for_each([&](int i) { body(stripe.position(i), keys[i]); });
    }
  }

  // Returns the range without the two extreme keys, which may be distant sentinels.
  FS_DEVICE Range<Word> survey(Range<Word> extremes) const {
    Survey own{};
    Range<Word> range;
    for_each_sample([&](u32 i, Word key) {
      own.include(key, 0, fold(key, sizeof(Word)), 0);
      if (key != extremes.low && key != extremes.high) range.include(key);
      const bool may_be_ordered = own.steps != (Survey::kFalls | Survey::kHolds);
      if (may_be_ordered && i > 0 && SamplePlace(job_, i - 1).row == SamplePlace(job_, i).row) {
        own.steps |= Survey::step(samples_[i - 1], key);
      }
    });
    own.merge_warp_into(shared_.survey);
    return block_range(range, shared_.key_partials + 2 * kWarpSize);
  }

  FS_DEVICE CellScale scale_for(Range<Word> range) const {
    const Word span = range.high - range.low;
    const int shift = greater(bit_length(span) - 32, 0);
    const u64 multiplier = (u64(plan_.cells) << 32) / (u64(span >> shift) + 1);
    return {range.low, range.high, shift, u32(multiplier)};
  }

  // The hits of this key so far, counting this one. A crowded table or a shared hash only makes
  // the choice of pivots worse.
  FS_DEVICE u32 hit(Word key) const {
    const u64 hash = scramble(key);
    const u32 tag = u32(hash >> 48) << 16;
    for (int probe = 0; probe < kProbes; ++probe) {
      u32* slot = shared_.slots + ((u32(hash >> 32) + probe) & (plan_.sample_slots - 1));
      const u32 found = atomic_compare_swap(slot, 0u, tag + 1);
      if (found == 0) break;
      if (found >> 16 == tag >> 16) return u16(atomic_add(slot, 1u)) + 1;
    }
    return 1;
  }

  FS_DEVICE void find_pivots(const CellScale& scale) const {
    for_each_sample([&](u32 i, Word key) {
      const u32 hits = hit(key);
      if (hits >= plan_.pivot_hits) {
        atomic_max(shared_.candidates + (scale.locate(key) >> 32), hits << 16 | i);
      }
    });
    sync_block();
  }

  FS_DEVICE bool has_pivot(u32 cell) const { return shared_.candidates[cell] != 0; }
  FS_DEVICE Word pivot(u32 cell) const { return samples_[u16(shared_.candidates[cell])]; }

  // Returns false if pivots would take up the buckets, as keys that share a hash can make them.
  FS_DEVICE bool write_map(const CellScale& scale) const {
    // Every cell weighs something, since one with no samples may still hold keys.
    const u32 least_weight = greater(plan_.samples / plan_.cells / 4, 1u);
    const u32 share = divide_up(plan_.cells, block_threads());
    const u32 first = thread_index() * share;
    const u32 end = lesser(first + share, plan_.cells);
    u32 own = 0;  // Pivots above weight.
    for (u32 cell = first; cell < end; ++cell) {
      own += has_pivot(cell) << 16 | (shared_.weights[cell] + least_weight);
    }
    u32 before = block_exclusive_sum(own, shared_.partials);
    const u32 total = block_sum(own, shared_.partials + kWarpSize);
    if (4 * (total >> 16) >= 1u << plan_.bucket_bits) return false;

    // A pivot takes two buckets' positions. One more is kept for the largest key, which is the
    // pivot of a cell that has none.
    const u32 bucket = 1u << job_.map.position_shift();
    const u32 spread = (1u << kPositionBits) - 1 - (2 * (total >> 16) + 1) * bucket;
    const auto position = [&](u32 sums) {
      return u32(u16(sums)) * spread / u16(total) + 2 * bucket * (sums >> 16);
    };
    for (u32 cell = first; cell < end; ++cell) {
      const u32 begin = position(before);
      before += shared_.weights[cell] + least_weight;
      job_.map.shares[cell] = begin << kPositionBits | (position(before) - begin);
      before += has_pivot(cell) << 16;
      static_cast<Word*>(job_.map.pivots)[cell] = has_pivot(cell) ? pivot(cell) : ~Word(0);
    }
    if (thread_index() == 0) *job_.map.header = {scale, total >> 16};
    return true;
  }

  const BucketJob& job_;
  const BucketPlan& plan_;
  const SampleShared<Word> shared_;
  const Word* samples_;
};

template <class Word>
FS_KERNEL(kMaxThreads, 1)
bucket_map_kernel(FS_PARAMETER BucketJob job) {
  if (is_closed(job.gate)) return;
  SampleBlock<Word>(job).run();
}

}  // namespace fastsort
