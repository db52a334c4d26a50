// Selects from long rows in about one read, with one block for each or a team of them.
//
// A sorted sample bounds the wanted entries, and a round of sifting keeps those within the bounds.
// Later rounds sift only what was kept, until few enough are left to sort on chip. If the sample
// misled, or kept too many, they sift the row again.
#include "routes/select/api.h"
#include "routes/select/route.h"
#include "routes/select/sample.cuh"
#include "routes/select/team.cuh"

namespace fastsort::selection {

template <class Word>
struct SelectShared {
  using Item = IndexedKey<Word>;

  struct Work {
    Row row;
    Round round;
    u32 length;  // Of what the sorter holds.
    u32 ticket;
    u32 part;
    u32 slot;  // In the round's list.
  };

  Work* work;
  Item* minima;
  typename Sieve<Word>::Shared sieve;
  SmallSorter<Word> sorter;
  EntryArrays<Item> stage;

  template <class Arena>
  FS_HOST_DEVICE SelectShared(Arena& arena, u32 threads)
      : work(arena.template take<Work>(1)),
        minima(arena.template take<Item>(kWarpSize)),
        sieve(arena),
        sorter(arena, threads),
        stage(EntryArrays<Item>::take(arena.rewind(), threads * kStageItems)) {}
};

template <class Word>
struct SelectJob {
  Job job;
  TeamJob<Word> team;
};

template <class Word>
class SelectBlock {
  using Shared = SelectShared<Word>;
  using Item = IndexedKey<Word>;

 public:
  FS_DEVICE explicit SelectBlock(const SelectJob<Word>& job)
      : job_(job.job),
        team_(job.team),
        shared_(carve_shared<Shared>(block_threads())),
        work_(*shared_.work),
        round_(work_.round),
        bounds_(*shared_.sieve.bounds),
        counts_(*shared_.sieve.counts),
        sieve_(shared_.sieve, shared_.stage, stage_capacity()) {}

  // The loop lets one copy of the sorter's code serve both the sample and the result.
  FS_DEVICE void run() const {
    begin_row();
    FS_NO_UNROLL
    for (bool sampling = !has_team() && !job_.plan.minimum;; sampling = false) {
      Item items[kSelectItems]{};
      if (sampling) {
        job_.load_sample(items, work_.row);
      } else if (sift_until_few()) {
        load_entries(items, entries_of(round_.source), work_.length);
      } else {
        return;
      }
      shared_.sorter.sort_few_or_many(items, work_.length);
      if (!sampling) return write();
      if (thread_index() == 0) bounds_ = bounds_from_sorted(job_, work_.row, shared_.sorter);
    }
  }

 private:
  static constexpr u32 kPartStep = kWarpSize * kSiftItems<Word>;

  static FS_DEVICE u32 stage_capacity() { return block_threads() * kStageItems; }
  FS_DEVICE u32 row_number() const { return job_.parts.floor(block_index()); }
  FS_DEVICE u32 row_length() const { return u32(work_.row.length); }
  FS_DEVICE bool wants_one() const { return job_.wanted.count() == 1; }
  FS_DEVICE u32 last_wanted(u32 nans) const {
    return job_.wanted.last(work_.row.sink, row_length(), nans);
  }

  FS_DEVICE bool has_team() const { return job_.plan.parts > 1; }

  // Also finds the first bounds, unless this block must sort a sample for them.
  FS_DEVICE void begin_row() const {
    if (thread_index() == 0) {
      work_.row = job_.rows.at(row_number());
      work_.length = job_.samples(work_.row);
      round_ = {Source::kRow, row_length(), 0, 0, 0};
    }
    if (has_team()) {
      if (thread_index() == block_threads() - 1) work_.ticket = team().draw_ticket();
      const Board<Word>& board = team_.boards[row_number()];
      if (job_.plan.minimum) {
        if (const u32 group = warp_index() - 1; group < job_.plan.groups) {
          bound_by_minima(job_, board.minima + group * kWarpSize, kWarpSize, shared_.minima[group]);
        }
      } else if (thread_index() == kWarpSize) {
        bounds_ = board.first_bounds;
      }
    }
    sync_block();
    if (!job_.plan.minimum) return;
    if (!has_team()) {
      const Item least = least_sample<Word>(job_, work_.row, warp_index(), block_warps());
      if (lane_index() == 0) shared_.minima[warp_index()] = least;
      sync_block();
      if (warp_index() == 0)
        bound_by_minima(job_, shared_.minima, block_warps(), shared_.minima[0]);
    }
    if (thread_index() == 0) bounds_ = {{}, {{}, loosest_bound()}};
  }

  FS_DEVICE Item loosest_bound() const {
    Item bound{};
    FS_UNROLL
    for (u32 group = 0; group < kMostGroups; ++group) {
      const Item own = shared_.minima[min(group, job_.plan.groups - 1)];
      bound = Item::choose(bound.precedes(own), own, bound);
    }
    return bound;
  }

  FS_DEVICE u32 list_capacity(Source list) const {
    return list == Source::kLongList ? job_.plan.long_list : job_.plan.short_list;
  }
  FS_DEVICE EntryArrays<Item> entries_of(Source list) const {
    if (list == Source::kStage) return shared_.stage;
    return (list == Source::kLongList ? team_.long_lists : team_.short_lists)
        .from(size_t(row_number()) * list_capacity(list));
  }
  FS_DEVICE Source team_list() const {
    return round_.number ? Source::kShortList : Source::kLongList;
  }
  FS_DEVICE Team<Word> team() const { return {team_.boards[row_number()], job_.parts}; }

  // Returns false in all blocks of a team but the one that is to sort.
  FS_DEVICE bool sift_until_few() const {
    bool alone = !has_team();
    FS_NO_UNROLL
    for (bool has_ticket = true;; has_ticket = false) {
      begin_round(alone, has_ticket);
      if (!alone && work_.part == job_.plan.parts) return false;
      sift(alone);
      if (!alone && !team().report(counts_, round_.number)) continue;
      const bool is_last = decide(alone);
      if (!alone) {
        alone = round_.source != Source::kRow && round_.length <= job_.plan.short_list;
        if (thread_index() == 0) alone || is_last ? team().dismiss() : team().open(round_, bounds_);
      }
      if (is_last) return true;
      sync_block();
    }
  }

  FS_DEVICE void begin_round(bool alone, bool has_ticket) const {
    if (!alone && thread_index() == 0) {
      work_.part =
          team().wait_for_part(has_ticket ? work_.ticket : team().draw_ticket(), round_, bounds_);
    }
    sieve_.clear();
    sync_block();
  }

  FS_DEVICE u32 part_begin(u32 part) const {
    return min(part * (job_.parts.ceiling(divide_up(round_.length, kPartStep)) * kPartStep),
               round_.length);
  }

  // A team's block sifts its part in chunks, and lists what each leaves.
  FS_DEVICE void sift(bool alone) const {
    const u32 end = alone ? round_.length : part_begin(work_.part + 1);
    const u32 chunk = alone ? end : job_.plan.chunk_keys;
    FS_NO_UNROLL
    for (u32 begin = alone ? 0 : part_begin(work_.part); begin < end; begin += chunk) {
      if (round_.source == Source::kRow) {
        sieve_.sift_row(job_, work_.row, begin, min(begin + chunk, end));
      } else {
        sieve_.sift_list(entries_of(round_.source), begin, min(begin + chunk, end));
      }
      if (!alone) list_staged();
    }
  }

  // The counting hides the reservation's trip to L2.
  FS_DEVICE void list_staged() const {
    const u32 length = sieve_.staged();
    const u32 reserved = thread_index() == 0 && length ? team().reserve(length, counts_.kept) : 0;
    sieve_.count_staged();
    if (thread_index() == 0) work_.slot = reserved;
    sync_block();
    if (thread_index() == 0) counts_.kept = 0;
    const EntryArrays<Item> list = entries_of(team_list()).from(work_.slot);
    const u32 room = max(list_capacity(team_list()), work_.slot) - work_.slot;
    FS_NO_UNROLL
    for (u32 slot = thread_index(); slot < min(length, room); slot += block_threads()) {
      list.put(slot, shared_.stage.get(slot));
    }
    sync_block();
  }

  // Leaves the next round, after a barrier. Returns true if its source is short enough to sort.
  FS_DEVICE bool decide(bool alone) const {
    Round next = round_;
    if (next.number++ == 0) next.rank = last_wanted(counts_.nans);
    const u32 kept = counts_.kept;
    const u32 before = next.skipped + counts_.below;
    const bool holds = next.rank - before < kept;
    const Source list = alone ? Source::kStage : team_list();
    const bool has_all = holds && (alone ? kept <= stage_capacity()
                                         : kept == counts_.listed && kept <= list_capacity(list));
    if (has_all) next = {list, kept, before, next.rank, next.number};
    const bool is_last = has_all && kept <= few();
    if (alone && holds && !is_last) sieve_.count_staged();
    sync_block();
    if (holds && !is_last) sieve_.narrow(next.rank - before, row_length(), wants_one());
    if (thread_index() == 0) {
      round_ = next;
      work_.length = kept;
      if (!holds) bound_afresh();
    }
    sync_block();
    return is_last;
  }

  // As many as are sorted sooner than another round would thin them.
  FS_DEVICE u32 few() const {
    const u32 count = job_.wanted.count();
    return min(count + count / 2 + block_threads() / 2, block_threads() * kSelectItems);
  }

  // A median that is a row's first NaN is the likeliest miss, and needs no search for its key.
  FS_DEVICE void bound_afresh() const {
    const Word nan = KeyOrder<Word>(job_.key).of_float(~Word(0));
    const auto window = round_.rank >= row_length() - counts_.nans
                            ? Window<Word>::of_keys(nan, nan, row_length())
                            : Window<Word>::whole(row_length());
    bounds_ = {window.low, window};
  }

  FS_DEVICE void write() const {
    const u32 count = job_.wanted.count();
    const u32 first = round_.rank + 1 - count - round_.skipped;
    FS_NO_UNROLL
    for (u32 column = thread_index(); column < count; column += block_threads()) {
      job_.write(work_.row, column, shared_.sorter.at(first + column));
    }
  }

  const Job& job_;
  const TeamJob<Word>& team_;
  const Shared shared_;
  typename Shared::Work& work_;
  Round& round_;
  Bounds<Word>& bounds_;
  Counts<Word>& counts_;
  const Sieve<Word> sieve_;
};

template <class Word>
FS_KERNEL(kSorterThreadBound<Word>, 1)
select_in_blocks_kernel(FS_PARAMETER SelectJob<Word> job) {
  SelectBlock<Word>(job).run();
}

template <class Word>
FS_KERNEL(kWarpSize, 1)
sample_minima_kernel(FS_PARAMETER SelectJob<Word> job) {
  const u32 warps = job.job.plan.groups * kWarpSize;
  const u32 row = block_index() / warps;
  const u32 warp = block_index() - row * warps;
  Board<Word>& board = job.team.boards[row];
  const auto least = least_sample<Word>(job.job, job.job.rows.at(row), warp, warps);
  if (lane_index() == 0) board.minima[warp] = least;
  if (warp == 0) board.clear();
}

template <class Word>
FS_KERNEL(kMaxSorterThreads, 1)
sort_sample_kernel(FS_PARAMETER SelectJob<Word> job) {
  const auto shared = carve_shared<SelectShared<Word>>(block_threads());
  const Row row = job.job.rows.at(block_index());
  Board<Word>& board = job.team.boards[block_index()];
  IndexedKey<Word> items[kSelectItems]{};
  job.job.load_sample(items, row);
  board.clear();
  shared.sorter.sort(items, job.job.samples(row));
  if (thread_index() == 0) board.first_bounds = bounds_from_sorted(job.job, row, shared.sorter);
}

Footprint select_footprint(int key_bytes, u32 threads) {
  return with_word_type(key_bytes, [&](auto word) {
    return Footprint{threads * kSelectItems, shared_bytes<SelectShared<decltype(word)>>(threads)};
  });
}

void select_in_blocks(Queue& queue, const SortJob& sort, Workspace& workspace) {
  with_word_type(sort.plan.key.bytes, [&](auto word) {
    using Word = decltype(word);
    using Lists = EntryArrays<IndexedKey<Word>>;
    const SelectPlan& plan = sort.plan.select;
    const u32 rows = u32(sort.rows.count);
    SelectJob<Word> job{Job(sort), {}};
    const u32 shared = select_footprint(sizeof(Word), plan.threads).shared_bytes;
    if (plan.parts > 1) {
      job.team = {workspace.take<Board<Word>>(rows),
                  Lists::take(workspace, size_t(rows) * plan.long_list),
                  Lists::take(workspace, size_t(rows) * plan.short_list)};
      if (plan.minimum) {
        enqueue<sample_minima_kernel<Word>>(queue, "sample_minima",
                                            {rows * plan.groups * kWarpSize, kWarpSize, 0}, 0, job);
      } else {
        enqueue<sort_sample_kernel<Word>>(queue, "sort_sample", {rows, plan.threads, shared},
                                          plan.samples, job);
      }
    }
    const LaunchShape shape{rows * plan.parts, plan.threads, shared};
    enqueue<select_in_blocks_kernel<Word>>(queue, "select_in_blocks", shape, 0, job);
  });
}

}  // namespace fastsort::selection
