// Gives zeros and NaNs their own bits again, after a sort of floats that stored no indices.
//
// Each kind ties, so it is one range of the output, in the order of the input. A first launch
// counts them in each part of a row, and a second copies them. Both are closed unless some key is a
// NaN or -0.0.
#include "core/keys.cuh"
#include "routes/buckets/job.cuh"

namespace fastsort::buckets {

struct RestoreJob {
  const State* state;
  KeyType key;
  EqualRows rows;
  const void* keys;
  void* sorted_keys;
  TieCounts* counts;  // For each block.
  u32 parts;          // Of a row.
  u32 part_keys;
};

struct RestoreShared {
  u32* partials;

  template <class Arena>
  FS_HOST_DEVICE explicit RestoreShared(Arena& arena)
      : partials(arena.template take<u32>(4 * kWarpSize)) {}
};

template <class Word>
class RestoreBlock {
  using OwnStripe = Stripe<kRestoreItems>;
  using Keys = Word[kRestoreItems];

 public:
  FS_DEVICE explicit RestoreBlock(const RestoreJob& job)
      : job_(job),
        order_(job.key, sizeof(Word)),
        row_(job.rows.at(block_index() / job.parts)),
        part_(block_index() % job.parts),
        tied_{order_.of_float(0), order_.of_float(~Word(0))},
        partials_(carve_shared<RestoreShared>().partials) {}

  FS_DEVICE void count() const {
    TieCounts own{};
    for_each_tile([&](const Keys& keys, OwnStripe stripe) {
      stripe.for_each([&](int i) {
        FS_UNROLL
        for (int kind = 0; kind < 2; ++kind) {
          own.before[kind] += order_.of_float(keys[i]) < tied_[kind];
          own.tied[kind] += order_.of_float(keys[i]) == tied_[kind];
        }
      });
    });
    const TieCounts total = sum(own);
    if (thread_index() == 0) job_.counts[block_index()] = total;
  }

  FS_DEVICE void copy() const {
    TieCounts own{};
    for (u32 part = thread_index(); part < job_.parts; part += block_threads()) {
      const TieCounts counts = job_.counts[block_index() - part_ + part];
      FS_UNROLL
      for (int kind = 0; kind < 2; ++kind) {
        own.before[kind] += counts.before[kind] + (part < part_ ? counts.tied[kind] : 0);
      }
    }
    TieCounts next = sum(own);
    Word* sorted = static_cast<Word*>(job_.sorted_keys) + row_.sink;
    for_each_tile([&](const Keys& keys, OwnStripe stripe) {
      sync_block();
      FS_UNROLL
      for (int kind = 0; kind < 2; ++kind) {
        u32 lanes[kRestoreItems];
        u32 in_warp = 0;
        FS_UNROLL
        for (int i = 0; i < kRestoreItems; ++i) {
          lanes[i] = ballot(stripe.holds(i) && order_.of_float(keys[i]) == tied_[kind]);
          in_warp += count_ones(lanes[i]);
        }
        const u32 warp = exchange_among_warps(in_warp, partials_ + kind * kWarpSize, block_warps());
        u32 target = next.before[kind] + warp_sum(lane_index() < warp_index() ? warp : 0);
        next.before[kind] += warp_sum(warp);
        if (!in_warp) continue;
        FS_UNROLL
        for (int i = 0; i < kRestoreItems; ++i) {
          if (lanes[i] >> lane_index() & 1)
            sorted[target + count_ones(lanes[i] & lower_lanes())] = keys[i];
          target += count_ones(lanes[i]);
        }
      }
    });
  }

 private:
  template <class Visit>
  FS_DEVICE void for_each_tile(Visit visit) const {
    const u32 end = min((part_ + 1) * job_.part_keys, u32(row_.length));
    for (u32 begin = part_ * job_.part_keys; begin < end; begin += kRestoreTile) {
      const OwnStripe stripe(min(end - begin, kRestoreTile));
      const i64 step = job_.rows.source.step;
      Keys keys;
      load_stripe<Word>(keys, job_.keys, row_.source + begin * step, step, stripe);
      visit(keys, stripe);
    }
  }

  FS_DEVICE TieCounts sum(TieCounts counts) const {
    FS_UNROLL
    for (int kind = 0; kind < 2; ++kind) {
      counts.before[kind] = block_sum(counts.before[kind], partials_ + 2 * kind * kWarpSize);
      counts.tied[kind] = block_sum(counts.tied[kind], partials_ + (2 * kind + 1) * kWarpSize);
    }
    return counts;
  }

  const RestoreJob& job_;
  const KeyOrder<Word> order_;
  const Row row_;
  const u32 part_;
  const Word tied_[2];
  u32* const partials_;
};

template <class Word>
FS_KERNEL(kRestoreThreads, kRestoreBlocks)
count_ties_kernel(FS_PARAMETER RestoreJob job) {
  if (!is_closed({&job.state->lost_bits, 1})) RestoreBlock<Word>(job).count();
}

template <class Word>
FS_KERNEL(kRestoreThreads, kRestoreBlocks)
restore_ties_kernel(FS_PARAMETER RestoreJob job) {
  if (!is_closed({&job.state->lost_bits, 1})) RestoreBlock<Word>(job).copy();
}

void enqueue_restore(Queue& queue, const Job& job, TieCounts* counts) {
  const u32 rows = u32(job.rows.count);
  const u32 tiles = divide_up(u32(job.rows.length), kRestoreTile);
  const u32 parts = min(divide_up(job.plan.streaming_blocks, rows), tiles);
  const RestoreJob restore{
      job.state,     job.key, job.rows, job.source.keys,
      job.sink.keys, counts,  parts,    divide_up(tiles, parts) * kRestoreTile};
  const LaunchShape shape{rows * parts, kRestoreThreads, shared_bytes<RestoreShared>()};
  with_word_type(job.key.bytes, [&](auto word) {
    enqueue<count_ties_kernel<decltype(word)>>(queue, "count_ties", shape, kRestoreTile, restore);
    enqueue<restore_ties_kernel<decltype(word)>>(queue, "restore_ties", shape, kRestoreTile,
                                                 restore);
  });
}

}  // namespace fastsort::buckets
