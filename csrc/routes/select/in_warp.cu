// Selects from short rows, each in the registers of one warp.
//
// A quickselect on bit masks, in which no key moves, leaves at most one entry for each lane. Each
// of those then counts the ones that precede it.
#include "block/scan.cuh"
#include "routes/select/api.h"
#include "routes/select/job.cuh"
#include "routes/select/route.h"

namespace fastsort::selection {

struct WarpShared {
  u32* positions;

  template <class Arena>
  FS_HOST_DEVICE explicit WarpShared(Arena& arena)
      : positions(arena.template take<u32>(kWarpSelectThreads)) {}
};

template <class Word, int N>
class WarpSelection {
  using Item = IndexedKey<Word>;

 public:
  FS_DEVICE WarpSelection(const Job& job, const Row& row)
      : job_(job), row_(row), order_(job.key), stripe_(u32(row.length), 0) {}

  FS_DEVICE void run() {
    load();
    if (last_ < kWarpSize) drop_beyond_lane_minima();
    FS_NO_UNROLL
    for (u32 round = 1; undecided_count_ + (keeps_passed() ? passed_count_ : 0) > kWarpSize;
         ++round) {
      split_at(any_undecided(round));
    }
    write(take_one_each());
  }

 private:
  FS_DEVICE bool keeps_passed() const { return job_.wanted.count() > 1; }

  FS_DEVICE void load() {
    load_key_stripe(keys_, job_.source.keys, job_.key.bytes, row_.source, job_.rows.source.step,
                    stripe_);
    order_.with_map([&](auto ordered) {
      FS_UNROLL
      for (Word& key : keys_) key = ordered(key);
    });
    const u32 nans = job_.wanted.counts_nans()
                         ? total(bits_where<N>([&](int i) { return order_.is_nan(keys_[i]); }))
                         : 0;
    last_ = job_.wanted.last(row_.sink, u32(row_.length), nans);
    undecided_ = stripe_.held_items();
    undecided_count_ = u32(row_.length);
  }

  static FS_DEVICE u32 total(u32 items) { return warp_sum(u32(count_ones(items))); }

  // The k-th least of the lanes' minima is seldom far beyond the k-th least key.
  FS_DEVICE void drop_beyond_lane_minima() {
    stripe_.for_spare([&](int i) { keys_[i] = ~Word(0); });
    Word least = keys_[0];
    FS_UNROLL
    for (const Word key : keys_) least = min(least, key);
    Word inverted = ~least;
    Word inverted_bound = 0;
    FS_NO_UNROLL
    for (u32 lanes = 0; lanes <= last_;) {
      inverted_bound = warp_max(inverted);
      lanes += count_ones(ballot(inverted == inverted_bound));
      if (inverted == inverted_bound) inverted = 0;
    }
    undecided_ &= bits_where<N>([&](int i) { return keys_[i] <= Word(~inverted_bound); });
    undecided_count_ = total(undecided_);
  }

  static FS_DEVICE u32 any_bit(u32 bits, u32 from) {
    const u32 lower = bits & ~0u >> from % kWarpSize;
    return bit_length(lower ? lower : bits) - 1;
  }

  // Registers cannot be indexed, so the key comes from L1 again.
  FS_DEVICE Item entry_at(u32 position) const {
    return {order_.of(job_.bits_at<Word>(row_, position)), position, {}};
  }

  FS_DEVICE Item any_undecided(u32 round) const {
    const u32 choice = scramble(round);
    const u32 lane = any_bit(ballot(undecided_), choice >> 27);
    const u32 item = any_bit(shuffle(undecided_, lane), kWarpSize - N + (choice >> 16) % N);
    return entry_at(item * kWarpSize + lane);
  }

  FS_DEVICE void split_at(Item pivot) {
    const u32 less = undecided_ & bits_where<N>([&](int i) {
                       return Item{keys_[i], stripe_.position(i), {}}.precedes(pivot);
                     });
    const u32 count = total(less);
    const u32 own = pivot.index % kWarpSize == lane_index() ? 1u << pivot.index / kWarpSize : 0;
    const u32 rank = passed_count_ + count;
    if (last_ < rank) {
      undecided_ = less;
      undecided_count_ = count;
    } else if (last_ == rank) {
      pass(less, count);
      undecided_ = own;
      undecided_count_ = 1;
    } else {
      pass(less | own, count + 1);
    }
  }

  FS_DEVICE void pass(u32 items, u32 count) {
    passed_ |= items;
    passed_count_ += count;
    undecided_ &= ~items;
    undecided_count_ -= count;
  }

  // Lanes past the last entry repeat it.
  FS_DEVICE Item take_one_each() {
    if (keeps_passed()) {
      undecided_ |= passed_;
      undecided_count_ += passed_count_;
      passed_count_ = 0;
    }
    u32* positions = carve_shared<WarpShared>().positions + warp_index() * kWarpSize;
    u32 end = warp_inclusive_sum(u32(count_ones(undecided_)));
    FS_NO_UNROLL
    for (u32 items = undecided_; items;) {
      const int item = bit_length(items) - 1;
      positions[--end] = stripe_.position(item);
      items ^= 1u << item;
    }
    sync_warp();
    return entry_at(positions[min(lane_index(), undecided_count_ - 1)]);
  }

  FS_DEVICE void write(Item own) const {
    const u32 first = last_ + 1 - job_.wanted.count();
    u32 column = passed_count_ - first;
    for (u32 lane = 0; lane < undecided_count_; ++lane) {
      column += Item{shuffle(own.key, lane), shuffle(own.index, lane), {}}.precedes(own);
    }
    if (lane_index() < undecided_count_ && column < job_.wanted.count()) {
      job_.write(row_, column, own);
    }
  }

  const Job& job_;
  const Row row_;
  const KeyOrder<Word> order_;
  const Stripe<N> stripe_;
  Word keys_[N];
  u32 last_;  // The rank of the last entry that is wanted.
  // A bit for each of this lane's items, and their number in the warp.
  u32 passed_ = 0;  // Those known to precede that entry.
  u32 passed_count_ = 0;
  u32 undecided_;
  u32 undecided_count_;
};

template <class Word, int N>
FS_KERNEL(kWarpSelectThreads, kWarpSelectBlocks<N * sizeof(Word)>)
select_in_warp_kernel(FS_PARAMETER Job job) {
  assume_block_threads(kWarpSelectThreads);
  const i64 row = i64(block_index()) * block_warps() + warp_index();
  if (row < job.rows.count) WarpSelection<Word, N>(job, job.rows.at(row)).run();
}

u32 warp_capacity(int key_bytes) { return kWarpSize * kMostLaneBytes / max(key_bytes, 4); }

template <class Word, int N = kFewestLaneItems>
static void enqueue_smallest(Queue& queue, const Job& job) {
  if constexpr (N * sizeof(Word) < kMostLaneBytes) {
    if (job.rows.length > N * kWarpSize) return enqueue_smallest<Word, 2 * N>(queue, job);
  }
  const u32 blocks = u32(divide_up(job.rows.count, i64(kWarpSelectThreads / kWarpSize)));
  enqueue<select_in_warp_kernel<Word, N>>(queue, "select_in_warp",
                                          {blocks, kWarpSelectThreads, shared_bytes<WarpShared>()},
                                          N * kWarpSize, job);
}

void select_in_warps(Queue& queue, const SortJob& sort) {
  with_word_type(sort.plan.key.bytes,
                 [&](auto word) { enqueue_smallest<decltype(word)>(queue, Job(sort)); });
}

}  // namespace fastsort::selection
