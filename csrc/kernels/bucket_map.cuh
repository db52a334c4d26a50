// One block builds the bucket map from a sample of the keys.
//
// A misleading sample costs one read of the keys and nothing more: exact counts judge the map.
#pragma once

#include "../buckets.cuh"

namespace fastsort {

template <class Word>
struct MapShared {
  Word* key_partials;
  u32* partials;
  Survey* survey;
  u32* weights;  // For each cell: its samples other than the pivot.
  FrequentKeys pivots;

  template <class Arena>
  FS_HOST_DEVICE MapShared(Arena& arena, u32 cells, u32 slots)
      : key_partials(arena.template take<Word>(4 * kWarpSize)),
        partials(arena.template take<u32>(2 * kWarpSize)),
        survey(arena.template take<Survey>(1)),
        weights(arena.template take<u32>(cells)),
        pivots(arena, cells, slots) {}
};

template <class Word>
class MapBlock {
 public:
  FS_DEVICE explicit MapBlock(const BucketJob& job)
      : job_(job),
        plan_(job.plan),
        shared_(carve_shared<MapShared<Word>>(job.plan.cells, job.plan.sample.slots)),
        sample_(job.sample) {}

  FS_DEVICE void run() const {
    if (thread_index() == 0) *shared_.survey = {};
    fill_in_block(shared_.weights, plan_.cells, 0u);
    Range<Word> extremes;
    sample_.for_each<Word>([&](u32, Word key) { extremes.include(key); });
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
  FS_DEVICE bool build_map(Range<Word> range) const {
    const CellScale scale = scale_for(range);
    const auto cell_of = [&](Word key) { return u32(scale.locate(key) >> 32); };
    shared_.pivots.template find<Word>(sample_, plan_.cells, plan_.pivot_hits, cell_of);
    sample_.for_each<Word>([&](u32, Word key) {
      const u32 cell = cell_of(key);
      if (!has_pivot(cell) || key != pivot(cell)) atomic_add(shared_.weights + cell, 1u);
    });
    sync_block();
    return write_map(scale);
  }

  // Returns the range without the two extreme keys, which may be distant sentinels.
  FS_DEVICE Range<Word> survey(Range<Word> extremes) const {
    Survey own{};
    Range<Word> range;
    sample_.for_each<Word>([&](u32 i, Word key) {
      own.include(key, 0, fold(key, sizeof(Word)), 0);
      if (key != extremes.low && key != extremes.high) range.include(key);
      const bool may_be_ordered = own.steps != (Survey::kFalls | Survey::kHolds);
      if (may_be_ordered && i > 0 && sample_.place_of(i - 1).row == sample_.place_of(i).row) {
        own.steps |= Survey::step(sample_.at<Word>(i - 1), key);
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

  FS_DEVICE bool has_pivot(u32 cell) const { return shared_.pivots.hits(cell); }
  FS_DEVICE Word pivot(u32 cell) const {
    return sample_.at<Word>(shared_.pivots.sample_number(cell));
  }

  // Returns false if pivots would take up the buckets, as keys that share a hash can make them.
  FS_DEVICE bool write_map(const CellScale& scale) const {
    // Every cell weighs something, since one with no samples may still hold keys.
    const u32 least_weight = greater(plan_.sample.size / plan_.cells / 4, 1u);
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
  const MapShared<Word> shared_;
  const Sample& sample_;
};

template <class Word>
FS_KERNEL(kMaxThreads, 1)
bucket_map_kernel(FS_PARAMETER BucketJob job) {
  if (is_closed(job.sample.gate)) return;
  MapBlock<Word>(job).run();
}

}  // namespace fastsort
