// A sample of the keys, and the counting of its repeats.
#pragma once

#include "core/enqueue.cuh"
#include "core/plan.h"
#include "core/records.cuh"
#include "core/strata.cuh"

namespace fastsort {

constexpr u64 kGolden = 0x9e3779b97f4a7c15;  // 2^64 over the golden ratio.

// Two multiplications, with the high half mixed down between them.
FS_DEVICE u64 hash_of(u64 value) {
  value *= kGolden;
  return (value ^ value >> 32) * kGolden;
}

struct Sample {
  Gate gate;
  Column column;
  u32 length;
  Strata strata;
  SamplePlan plan;
  void* words;  // Raw bits, since only equality matters.

  template <class Word>
  FS_DEVICE Word at(u32 number) const {
    return static_cast<const Word*>(words)[number];
  }

  // Calls body(number, word) once in the block for each.
  template <class Word, class Body>
  FS_DEVICE void for_each(Body body) const {
    using OwnStripe = Stripe<2>;
    for (u32 warp = warp_index(); warp * OwnStripe::kWarpKeys < plan.size; warp += block_warps()) {
      const OwnStripe stripe(plan.size, warp);
      Word loaded[2];
      load_stripe<Word>(loaded, words, 0, 1, stripe);
      stripe.for_each([&](int i) { body(stripe.position(i), loaded[i]); });
    }
  }
};

// Each load misses every cache, so they are spread over many blocks.
template <class Word>
FS_KERNEL(kDrawThreads, 1)
draw_kernel(FS_PARAMETER Sample sample) {
  const u32 number = u32(grid_thread_index());
  if (is_closed(sample.gate) || number >= sample.plan.size) return;
  static_cast<Word*>(sample.words)[number] =
      as<const Word>(sample.column.keys)[sample.strata.position(number) * sample.column.step];
}

// Finds the most frequent sampled key in each of a number of groups. A crowded table or a shared
// hash can make a count wrong, so the result is only ever a hint.
class FrequentKeys {
 public:
  template <class Arena>
  FS_HOST_DEVICE FrequentKeys(Arena& arena, u32 groups, u32 slots)
      : winners_(arena.template take<u32>(groups)), slots_(arena.template take<u32>(slots)) {}

  // Begins and ends with barriers.
  template <class Word, class GroupOf>
  FS_DEVICE void find(const Sample& sample, u32 groups, u32 least_hits, GroupOf group_of) const {
    fill_in_block(winners_, groups, 0u);
    fill_in_block(slots_, sample.plan.slots, 0u);
    sync_block();
    sample.for_each<Word>([&](u32 number, Word key) {
      const u32 hits = hit(key, sample.plan.slots);
      if (hits >= least_hits) atomic_max(winners_ + group_of(key), Winner::of(hits, number));
    });
    sync_block();
  }

  // 0 if no key of the group is frequent.
  FS_DEVICE u32 hits(u32 group) const { return Winner::hits(winners_[group]); }
  FS_DEVICE u32 sample_number(u32 group) const { return Winner::sample_number(winners_[group]); }

 private:
  static constexpr int kProbes = 4;

  // The fields of a word of `winners_`. The greatest word has the most hits.
  struct Winner {
    static FS_DEVICE u32 of(u32 hits, u32 sample_number) { return hits << 16 | sample_number; }
    static FS_DEVICE u32 hits(u32 word) { return word >> 16; }
    static FS_DEVICE u32 sample_number(u32 word) { return u16(word); }
  };

  // The fields of a word of `slots_`. The tag is part of a key's hash.
  struct Slot {
    static FS_DEVICE u32 of(u32 tag, u32 hits) { return tag << 16 | hits; }
    static FS_DEVICE u32 tag(u32 word) { return word >> 16; }
    static FS_DEVICE u32 hits(u32 word) { return u16(word); }
  };

  // The hits of this key so far, counting this one.
  FS_DEVICE u32 hit(u64 key, u32 slot_count) const {
    const u64 hash = hash_of(key);
    const u32 unhit = Slot::of(u32(hash >> 48), 0);
    for (int probe = 0; probe < kProbes; ++probe) {
      u32* slot = slots_ + ((u32(hash >> 32) + probe) & (slot_count - 1));
      const u32 found = atomic_compare_swap(slot, 0u, unhit + 1);
      if (found == 0) break;
      if (Slot::tag(found) == Slot::tag(unhit)) return Slot::hits(atomic_add(slot, 1u)) + 1;
    }
    return 1;
  }

  u32* winners_;
  u32* slots_;
};

}  // namespace fastsort
