// Takes the copies of frequent integer keys out before `unique` sorts, and puts their part of the
// inverse and the counts back afterwards.
//
// The thinned keys are one copy of each frequent key, and then all other keys in tiles of any
// order. Each input key leaves a 16-bit tag: the number of its frequent key, or none.
#pragma once

#include "block/scan.cuh"
#include "routes/unique/api.h"
#include "routes/unique/sample.cuh"

namespace fastsort {

template <class Word>
struct ThinJob {
  static constexpr int kSlotBits = 12;
  static constexpr u32 kSlots = 1 << kSlotBits;
  static constexpr u32 kNoTag = 0xffff;
  using OwnStripe = Stripe<kThinItems>;

  Sample sample;
  u32 least_copies;
  ThinState* state;
  Word* slot_keys;
  u16* slot_tags;
  u32* dropped;       // For each tag.
  u16* tags;          // For each input key.
  u32* warp_offsets;  // For each warp's stretch of a tile: where its other keys went.
  Word* thinned;

  static FS_DEVICE u32 slot_of(Word bits) {
    return u32(bits * Word(kGolden >> (64 - 8 * sizeof(Word)) | 1) >>
               (8 * sizeof(Word) - kSlotBits));
  }

  FS_DEVICE Gate thinned_gate() const { return {&state->route, ThinState::kThinned}; }

  // Calls visit(the tile's first position, this thread's stripe, its warp's number in all).
  template <class Visit>
  FS_DEVICE void visit_tiles(Visit visit) const {
    const u32 length = sample.length;
    for (u32 begin = block_index() * kThinTile; begin < length;
         begin += grid_blocks() * kThinTile) {
      visit(begin, OwnStripe(min(length - begin, kThinTile)),
            begin / OwnStripe::kWarpKeys + warp_index());
    }
  }

  // Each untagged key's rank among those of its warp. Returns their number.
  static FS_DEVICE u32 rank_untagged(const u32 (&tags)[kThinItems], OwnStripe stripe,
                                     u32 (&ranks)[kThinItems]) {
    u32 count = 0;
    FS_UNROLL
    for (int i = 0; i < kThinItems; ++i) {
      const u32 lanes = ballot(stripe.holds(i) && tags[i] == kNoTag);
      ranks[i] = count + count_ones(lanes & lower_lanes());
      count += count_ones(lanes);
    }
    return count;
  }
};

struct ChooseShared {
  u32* partials;
  FrequentKeys frequent;

  template <class Arena>
  FS_HOST_DEVICE ChooseShared(Arena& arena, u32 groups, u32 slots)
      : partials(arena.template take<u32>(3 * kWarpSize)), frequent(arena, groups, slots) {}
};

// Also numbers the frequent keys: those of this thread's slots get tags from `first_tag` on.
template <class Word>
FS_DEVICE bool decide_to_thin(const ThinJob<Word>& job, const ChooseShared& shared,
                              u32& first_tag) {
  using Job = ThinJob<Word>;
  u32 keys = 0;
  u32 copies = 0;
  for (u32 slot = thread_index(); slot < Job::kSlots; slot += block_threads()) {
    keys += shared.frequent.hits(slot) > 0;
    copies += max(shared.frequent.hits(slot), 1u) - 1;
  }
  first_tag = block_exclusive_sum(keys, shared.partials);
  keys = block_sum(keys, shared.partials + kWarpSize);
  const bool thins = block_sum(copies, shared.partials + 2 * kWarpSize) >= job.least_copies;
  if (thread_index() == 0) {
    *job.state = {thins ? ThinState::kThinned : ThinState::kWhole, thins ? keys : job.sample.length,
                  keys};
  }
  return thins;
}

template <class Word>
FS_DEVICE void write_table(const ThinJob<Word>& job, const ChooseShared& shared, u32 tag) {
  using Job = ThinJob<Word>;
  for (u32 slot = thread_index(); slot < Job::kSlots; slot += block_threads()) {
    const bool used = shared.frequent.hits(slot);
    const Word key = job.sample.template at<Word>(shared.frequent.sample_number(slot));
    job.slot_keys[slot] = key;
    job.slot_tags[slot] = u16(used ? tag : Job::kNoTag);
    if (!used) continue;
    job.dropped[tag] = 0;
    job.thinned[tag++] = key;
  }
}

template <class Word>
FS_KERNEL(kMaxThreads, 1)
choose_frequent_kernel(FS_PARAMETER ThinJob<Word> job) {
  using Job = ThinJob<Word>;
  const Sample& sample = job.sample;
  if (is_closed(sample.gate)) return;
  const auto shared = carve_shared<ChooseShared>(Job::kSlots, sample.plan.slots);
  shared.frequent.template find<Word>(sample, Job::kSlots, 2,
                                      [](Word key) { return Job::slot_of(key); });
  u32 first_tag;
  if (decide_to_thin(job, shared, first_tag)) write_table(job, shared, first_tag);
}

template <class Word>
struct ThinShared {
  u32* partials;
  u32* tile_offset;
  Word* keys;
  u16* tags;
  u32* dropped;

  template <class Arena>
  FS_HOST_DEVICE explicit ThinShared(Arena& arena)
      : partials(arena.template take<u32>(kWarpSize)),
        tile_offset(arena.template take<u32>(1)),
        keys(arena.template take<Word>(ThinJob<Word>::kSlots)),
        tags(arena.template take<u16>(ThinJob<Word>::kSlots)),
        dropped(arena.template take<u32>(ThinJob<Word>::kSlots)) {}
};

template <class Word>
class ThinBlock {
  using Job = ThinJob<Word>;
  using OwnStripe = typename Job::OwnStripe;

 public:
  FS_DEVICE explicit ThinBlock(const Job& job)
      : job_(job), shared_(carve_shared<ThinShared<Word>>()) {}

  FS_DEVICE void run() const {
    load_table();
    sync_block();
    job_.visit_tiles([&](u32 begin, OwnStripe stripe, u32 warp) {
      Word keys[kThinItems];
      u32 tags[kThinItems]{};
      load_and_tag(begin, stripe, keys, tags);
      keep_untagged(stripe, warp, keys, tags);
    });
    sync_block();
    report_dropped();
  }

 private:
  FS_DEVICE void load_table() const {
    for (u32 slot = thread_index(); slot < Job::kSlots; slot += kThinThreads) {
      shared_.keys[slot] = job_.slot_keys[slot];
      shared_.tags[slot] = job_.slot_tags[slot];
      shared_.dropped[slot] = 0;
    }
  }

  FS_DEVICE void load_and_tag(u32 begin, OwnStripe stripe, Word (&keys)[kThinItems],
                              u32 (&tags)[kThinItems]) const {
    const i64 step = job_.sample.column.step;
    load_stripe<Word>(keys, as<void>(job_.sample.column.keys), begin * step, step, stripe);
    stripe.for_each([&](int i) {
      const u32 slot = Job::slot_of(keys[i]);
      tags[i] = shared_.keys[slot] == keys[i] ? shared_.tags[slot] : Job::kNoTag;
      job_.tags[begin + stripe.position(i)] = u16(tags[i]);
      if (tags[i] != Job::kNoTag) atomic_add(shared_.dropped + tags[i], 1u);
    });
  }

  FS_DEVICE void keep_untagged(OwnStripe stripe, u32 warp, const Word (&keys)[kThinItems],
                               const u32 (&tags)[kThinItems]) const {
    u32 ranks[kThinItems];
    const u32 kept = Job::rank_untagged(tags, stripe, ranks);
    u32 offset = warp_sum(exchange_among_warps(kept, shared_.partials, warp_index()));
    if (thread_index() == kThinThreads - 1) {
      *shared_.tile_offset = atomic_add(&job_.state->length, offset + kept);
    }
    sync_block();
    offset += *shared_.tile_offset;
    if (lane_index() == 0) job_.warp_offsets[warp] = offset;
    stripe.for_each([&](int i) {
      if (tags[i] == Job::kNoTag) job_.thinned[offset + ranks[i]] = keys[i];
    });
  }

  FS_DEVICE void report_dropped() const {
    for (u32 tag = thread_index(); tag < Job::kSlots; tag += kThinThreads) {
      if (shared_.dropped[tag]) atomic_add(job_.dropped + tag, shared_.dropped[tag]);
    }
  }

  const Job& job_;
  const ThinShared<Word> shared_;
};

template <class Word>
FS_KERNEL(kThinThreads, kThinBlocks)
thin_kernel(FS_PARAMETER ThinJob<Word> job) {
  if (is_closed(job.thinned_gate())) return;
  ThinBlock<Word>(job).run();
}

template <class Word>
struct RestoreJob {
  ThinJob<Word> thin;
  const u32* thinned_inverse;
  i64* inverse;
  i64* counts;  // Optional.
  i64 size;
};

template <class Word>
FS_DEVICE void restore_counts(const RestoreJob<Word>& job) {
  const ThinJob<Word>& thin = job.thin;
  for (i64 tag = grid_thread_index(); tag < thin.state->frequent_keys; tag += grid_threads()) {
    const i64 run = job.thinned_inverse[tag];
    if (run < job.size) job.counts[run] = thin.dropped[tag];
  }
}

template <class Word>
FS_DEVICE void restore_inverse(const RestoreJob<Word>& job) {
  using Job = ThinJob<Word>;
  const Job& thin = job.thin;
  thin.visit_tiles([&](u32 begin, auto stripe, u32 warp) {
    u32 tags[kThinItems];
    load_stripe<u16>(tags, thin.tags, begin, 1, stripe);
    const u32 offset = shuffle(lane_index() == 0 ? thin.warp_offsets[warp] : 0, 0);
    u32 runs[kThinItems];
    Job::rank_untagged(tags, stripe, runs);
    stripe.for_each([&](int i) {
      runs[i] = job.thinned_inverse[tags[i] == Job::kNoTag ? offset + runs[i] : tags[i]];
    });
    stripe.for_each([&](int i) { job.inverse[begin + stripe.position(i)] = runs[i]; });
  });
}

template <class Word>
FS_KERNEL(kThinThreads, kThinBlocks)
restore_kernel(FS_PARAMETER RestoreJob<Word> job) {
  if (is_closed(job.thin.thinned_gate())) return;
  if (job.counts) restore_counts(job);
  restore_inverse(job);
}

}  // namespace fastsort
