// Sorts a few rows of middling length in one launch, with no workspace.
//
// Every block of a row sorts the same sample, which gives each a slice of the order. It reads the
// whole row, mostly from L2, keeps its slice and counts what precedes it. No block waits for
// another.
#include "block/sort.cuh"
#include "routes/select/api.h"
#include "routes/select/route.h"
#include "routes/select/sieve.cuh"

namespace fastsort::selection {

template <class Word>
struct SliceShared {
  using Item = IndexedKey<Word>;
  using Sorter = BlockSorter<Item, kSliceItems<Word>>;

  struct Work {
    Row row;
    Item last;   // Of the slice.
    u32 length;  // Of what the sorter holds.
  };

  Work* work;
  typename Sieve<Word>::Shared sieve;
  Sorter sorter;
  EntryArrays<Item> stage;

  template <class Arena>
  FS_HOST_DEVICE SliceShared(Arena& arena, u32 threads)
      : work(arena.template take<Work>(1)),
        sieve(arena),
        sorter(arena, threads),
        stage(EntryArrays<Item>::take(arena.rewind(), threads * Sorter::kItems)) {}
};

template <class Word>
class SliceBlock {
  using Shared = SliceShared<Word>;
  using Item = IndexedKey<Word>;
  static constexpr int kItems = Shared::Sorter::kItems;

 public:
  FS_DEVICE explicit SliceBlock(const Job& job)
      : job_(job),
        shared_(carve_shared<Shared>(block_threads())),
        work_(*shared_.work),
        bounds_(*shared_.sieve.bounds),
        counts_(*shared_.sieve.counts),
        sieve_(shared_.sieve, shared_.stage, capacity()) {}

  // A slice that sampling has left too large goes in several pieces.
  FS_DEVICE void run() const {
    begin_row();
    FS_NO_UNROLL
    for (bool sampling = true;; sampling = false) {
      Item items[kItems]{};
      if (sampling) {
        job_.load_sample(items, work_.row);
      } else if (sift_piece()) {
        load_entries(items, shared_.stage, counts_.kept);
      } else if (begin_next_piece()) {
        continue;
      } else {
        return;
      }
      shared_.sorter.sort_few_or_many(items, work_.length);
      if (sampling) {
        choose_slice();
      } else if (write_piece(); !begin_next_piece()) {
        return;
      }
    }
  }

 private:
  static FS_DEVICE u32 capacity() { return block_threads() * kItems; }
  static FS_DEVICE Item after(Item item) { return {item.key, item.index + 1, {}}; }

  FS_DEVICE void begin_row() const {
    if (thread_index() == 0) {
      work_.row = job_.rows.at(job_.parts.floor(block_index()));
      work_.length = job_.samples(work_.row);
    }
    sync_block();
  }

  FS_DEVICE void choose_slice() const {
    if (thread_index() > 0) return;
    const u32 parts = job_.plan.parts;
    const u32 part = block_index() - job_.parts.floor(block_index()) * parts;
    const auto splitter = [&](u32 number) {
      return shared_.sorter.at(job_.parts.floor(number * work_.length));
    };
    auto slice = Window<Word>::whole(u32(work_.row.length));
    if (part > 0) slice.low = after(splitter(part));
    if (part + 1 < parts) slice.high = splitter(part + 1);
    bounds_ = {slice.low, slice};
    work_.last = slice.high;
  }

  // Returns whether it has staged any entry that is wanted.
  FS_DEVICE bool sift_piece() const {
    const u32 length = u32(work_.row.length);
    while (true) {
      sieve_.clear();
      sync_block();
      sieve_.sift_row(job_, work_.row, 0, length);
      if (counts_.kept <= capacity()) break;
      sieve_.count_staged();
      sync_block();
      sieve_.narrow(capacity() * 3 / 4, length, false);
    }
    if (thread_index() == 0) work_.length = counts_.kept;
    const Range<u32> ranks = wanted_in_piece();
    return ranks.low < ranks.high;
  }

  FS_DEVICE u32 first_wanted() const {
    const Row row = work_.row;
    return job_.wanted.count() == 1 ? job_.wanted.first(row.sink, u32(row.length), counts_.nans)
                                    : 0;
  }

  // Without its upper end.
  FS_DEVICE Range<u32> wanted_in_piece() const {
    const u32 first = first_wanted();
    const u32 end = first + u32(work_.row.length - job_.rows.dropped);
    return {max(counts_.below, first), min(counts_.below + counts_.kept, end)};
  }

  // Warps start at multiples of 32, so that they write whole sectors.
  FS_DEVICE void write_piece() const {
    const Row row = work_.row;
    const auto [begin, end] = wanted_in_piece();
    const u32 first = first_wanted();
    const u32 below = counts_.below;
    FS_NO_UNROLL
    for (u32 rank = begin - begin % kWarpSize + thread_index(); rank < end;
         rank += block_threads()) {
      if (rank >= begin) job_.write(row, rank - first, shared_.sorter.at(rank - below));
    }
  }

  FS_DEVICE bool begin_next_piece() const {
    if (!block_any(bounds_.window.high.precedes(work_.last))) return false;
    if (thread_index() == 0) {
      const Item floor = after(bounds_.window.high);
      bounds_ = {floor, {floor, work_.last}};
    }
    return true;
  }

  const Job& job_;
  const Shared shared_;
  typename Shared::Work& work_;
  Bounds<Word>& bounds_;
  Counts<Word>& counts_;
  const Sieve<Word> sieve_;
};

template <class Word>
FS_KERNEL(kMaxSorterThreads, 1)
sort_slices_kernel(FS_PARAMETER Job job) {
  if (!is_closed(job.gate)) SliceBlock<Word>(job).run();
}

Footprint slice_footprint(int key_bytes, u32 threads) {
  return with_word_type(key_bytes, [&](auto word) {
    using Shared = SliceShared<decltype(word)>;
    return Footprint{threads * Shared::Sorter::kItems, shared_bytes<Shared>(threads)};
  });
}

void sort_by_slices(Queue& queue, const SortJob& sort) {
  const Job job(sort);
  const Footprint slice = slice_footprint(job.key.bytes, job.plan.threads);
  const LaunchShape shape{u32(job.rows.count) * job.plan.parts, job.plan.threads,
                          slice.shared_bytes};
  with_word_type(job.key.bytes, [&](auto word) {
    enqueue<sort_slices_kernel<decltype(word)>>(queue, "sort_slices", shape, slice.keys, job);
  });
}

}  // namespace fastsort::selection
