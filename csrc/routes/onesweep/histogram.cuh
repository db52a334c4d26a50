// One read of the keys: counts every digit, and surveys which of them vary.
#pragma once

#include "core/keys.cuh"
#include "routes/onesweep/job.cuh"

namespace fastsort {

template <class Key>
struct HistogramShared {
  Survey* surveys;  // One for each warp.
  u32* counts;

  template <class Arena>
  FS_HOST_DEVICE explicit HistogramShared(Arena& arena)
      : surveys(arena.template take<Survey>(kMaxSweepThreads / kWarpSize)),
        counts(arena.template take<u32>(sizeof(Key) * kRadix)) {}
};

template <class Key>
class HistogramBlock {
  using Word = WordFor<Key>;
  static constexpr int kBytes = sizeof(Key);
  static constexpr int kItems = kHistogramItems<Key>;
  using OwnStripe = Stripe<kItems>;

 public:
  FS_DEVICE explicit HistogramBlock(const SweepJob& job)
      : job_(job), order_(job.key, kBytes), shared_(carve_shared<HistogramShared<Key>>()) {}

  FS_DEVICE void run() {
    clear();
    job_.tiling.visit_own_tiles([&](const Tile& tile) { visit(tile); },
                                [&](u32 row) { flush(row); });
    publish_survey();
  }

 private:
  FS_DEVICE void clear() const {
    fill_in_block(shared_.counts, kBytes * kRadix, 0u);
    if (lane_index() == 0) shared_.surveys[warp_index()] = {};
    sync_block();
  }

  FS_DEVICE void publish_survey() const {
    if (lane_index() == 0) shared_.surveys[warp_index()].steps = steps_;
    sync_block();
    if (warp_index() > 0) return;
    const Survey survey = lane_index() < block_warps() ? shared_.surveys[lane_index()] : Survey{};
    survey.merge_warp_into(&job_.state->survey);
  }

  FS_DEVICE void visit(const Tile& tile) {
    for (u32 warp = warp_index(); warp * OwnStripe::kWarpKeys < tile.keys; warp += block_warps()) {
      visit(tile, OwnStripe(tile.keys, warp));
    }
  }

  FS_DEVICE void visit(const Tile& tile, OwnStripe stripe) {
    Word keys[kItems];
    load_stripe<Key>(keys, job_.source.keys, job_.tiling.source_offset(tile), step(), stripe);
    order_.template apply<Key>(keys);

    const Word first = shuffle(keys[0], 0);
    count(keys, stripe, first, survey_bits(keys, stripe, first));
    if (may_be_ordered()) survey_steps(keys, stripe, tile);
  }

  FS_DEVICE i64 step() const { return job_.tiling.equal.source.step; }

  // Returns the bits that vary within the warp.
  FS_DEVICE Word survey_bits(const Word (&keys)[kItems], OwnStripe stripe, Word first) {
    const Word folded_first = fold(first, kBytes);
    Word differences = 0;
    Word folded_differences = 0;
    stripe.for_each([&](int i) {
      differences |= keys[i] ^ first;
      folded_differences |= fold(keys[i], kBytes) ^ folded_first;
    });
    differences = warp_or(differences);
    folded_differences = warp_or(folded_differences);
    if (lane_index() == 0) {
      shared_.surveys[warp_index()].include(first, differences, folded_first, folded_differences);
    }
    return differences;
  }

  FS_DEVICE void count(const Word (&keys)[kItems], OwnStripe stripe, Word first, Word differences) {
    FS_UNROLL
    for (int place = 0; place < kBytes; ++place) {
      u32* counts = shared_.counts + place * kRadix;
      const int shift = kDigitBits * place;
      if (u8(differences >> shift)) {
        stripe.for_each([&](int i) { atomic_add(counts + u8(keys[i] >> shift), 1u); });
      } else if (lane_index() == 0) {
        atomic_add(counts + u8(first >> shift), u32(stripe.warp_keys));
      }
    }
  }

  FS_DEVICE bool may_be_ordered() const { return steps_ != (Survey::kFalls | Survey::kHolds); }

  FS_DEVICE void survey_steps(const Word (&keys)[kItems], OwnStripe stripe, const Tile& tile) {
    const u32 lane = lane_index();
    u32 steps = 0;
    FS_UNROLL
    for (int i = 0; i < kItems; ++i) {
      const Word previous = shuffle_previous(keys[i], keys[i > 0 ? i - 1 : 0]);
      if (stripe.holds(i) && (i > 0 || lane > 0)) steps |= Survey::step(previous, keys[i]);
    }
    steps_ |= warp_or(steps);
    if (!may_be_ordered()) return;

    if (lane == 0 && tile.begin + stripe.first > 0) {
      const i64 offset = job_.tiling.source_offset(tile) + (i64(stripe.first) - 1) * step();
      const Word previous = order_.of(static_cast<const Key*>(job_.source.keys)[offset]);
      steps |= Survey::step(previous, keys[0]);
    }
    steps_ |= warp_or(steps);
  }

  FS_DEVICE void flush(u32 row) {
    sync_block();
    for (u32 i = thread_index(); i < kBytes * kRadix; i += block_threads()) {
      if (shared_.counts[i]) job_.histograms.add(i64(row) * kBytes * kRadix + i, shared_.counts[i]);
      shared_.counts[i] = 0;
    }
    sync_block();
  }

  const SweepJob& job_;
  const KeyOrder<Word> order_;
  const HistogramShared<Key> shared_;
  u32 steps_ = 0;  // The same in all lanes of a warp.
};

template <class Key>
FS_KERNEL(kMaxSweepThreads, kHistogramBlocks)
histogram_kernel(FS_PARAMETER SweepJob job) {
  if (is_closed(job.gate)) return;
  LookBack::clear(job.look_back, job.tiling.count());
  HistogramBlock<Key>(job).run();
}

}  // namespace fastsort
