// Selects from long rows in about one read, with one block for each or a team of them.
//
// A sorted sample bounds the wanted entries, and a round of sifting keeps those within the bounds.
// Later rounds sift only what was kept, until few enough are left to sort on chip. If the sample
// misled, or kept too many, they sift the row again.
#include "block/sort.cuh"
#include "routes/select/api.h"
#include "routes/select/route.h"
#include "routes/select/team.cuh"

namespace fastsort::selection {

template <class Word>
struct SelectShared {
  using Item = IndexedKey<Word>;
  using Sorter = BlockSorter<Item, kSelectItems>;

  struct Work {
    Row row;
    Round round;
    u32 length;  // Of what the sorter holds.
    u32 part;
    u32 slot;    // In the round's list.
  };

  Work* work;
  typename Sieve<Word>::Shared sieve;
  Sorter sorter;
  EntryArrays<Item> stage;

  template <class Arena>
  FS_HOST_DEVICE SelectShared(Arena& arena, u32 threads)
      : work(arena.template take<Work>(1)),
        sieve(arena),
        sorter(arena, threads),
        stage(EntryArrays<Item>::take(arena.rewind(), threads * kSieveItems)) {}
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
    for (bool sampling = true;; sampling = false) {
      Item items[kSelectItems]{};
      if (sampling) {
        job_.load_sample(items, work_.row);
      } else if (sift_until_few()) {
        sieve_.load_staged(items);
      } else {
        return;
      }
      shared_.sorter.sort_few_or_many(items, work_.length);
      if (!sampling) return write();
      if (thread_index() == 0) bound_by_sample();
    }
  }

 private:
  static constexpr u32 kDeviations = 4;  // A sample misleads about once in 20,000 rows.

  static FS_DEVICE u32 stage_capacity() { return block_threads() * kSieveItems; }
  FS_DEVICE u32 row_number() const { return block_index() / job_.plan.parts; }
  FS_DEVICE u32 row_length() const { return u32(work_.row.length); }
  FS_DEVICE bool wants_one() const { return job_.wanted.count() == 1; }
  FS_DEVICE u32 last_wanted(u32 nans) const {
    return job_.wanted.last(work_.row.sink, row_length(), nans);
  }

  FS_DEVICE void begin_row() const {
    if (thread_index() == 0) {
      work_.row = job_.rows.at(row_number());
      work_.length = job_.samples(work_.row);
      round_ = {Source::kRow, row_length(), 0, 0, 0};
    }
    sync_block();
  }

  FS_DEVICE u32 sampled_nans() const {
    return KeyOrder<Word>(job_.key).nans_in_sorted(
        work_.length, [&](u32 number) { return shared_.sorter.at(number).key; });
  }

  // Never too small, and by under 7% too large.
  static FS_DEVICE u32 square_root(u32 square) {
    const int half_bits = bit_length(square) / 2;
    return ((square >> half_bits) + (1u << half_bits)) / 2 + 1;
  }

  // The number of samples before the wanted entry is binomial, at worst. Figures are in 256ths.
  FS_DEVICE void bound_by_sample() const {
    const u32 samples = work_.length;
    const u32 stratum = job_.strata.size.value;
    const u32 nans = job_.wanted.counts_nans() ? min(sampled_nans() * stratum, row_length()) : 0;
    const u32 mean = u32(job_.strata.size.in_256ths(last_wanted(nans)));
    const u32 variance = mean * (samples - mean / 256) / samples;
    const u32 margin = kDeviations * 16 * square_root(variance) + 2 * 256;
    auto window = Window<Word>::whole(row_length());
    if (wants_one() && mean >= margin + 256) window.low = shared_.sorter.at((mean - margin) / 256 - 1);
    if (const u32 high = (mean + margin) / 256; high < samples) window.high = shared_.sorter.at(high);
    bounds_ = {window.low, window};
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
  FS_DEVICE Team<Word> team() const { return {team_.boards[row_number()], job_.plan.parts}; }

  // Returns false in all blocks of a team but the one that is to sort.
  FS_DEVICE bool sift_until_few() const {
    bool alone = job_.plan.parts == 1;
    while (true) {
      if (!alone && thread_index() == 0) work_.part = team().take_part(round_, bounds_);
      sieve_.clear();
      sync_block();
      if (!alone && work_.part == job_.plan.parts) return false;
      const u32 kept = sift(alone);
      if (!alone && !team().report(counts_, kept, round_.number)) continue;
      if (decide(alone)) return true;
      if (alone) continue;
      alone = round_.source != Source::kRow && round_.length <= job_.plan.short_list;
      if (thread_index() == 0) alone ? team().dismiss() : team().open(round_, bounds_);
      sync_block();
    }
  }

  // A team's block sifts its part in chunks, and lists what each leaves. Returns their sum.
  FS_DEVICE u32 sift(bool alone) const {
    const u32 size = alone ? round_.length : divide_up(round_.length, job_.plan.parts * 256) * 256;
    const u32 end = alone ? size : min((work_.part + 1) * size, round_.length);
    const u32 chunk = alone ? size : job_.plan.chunk_keys;
    u32 kept = 0;
    FS_NO_UNROLL
    for (u32 begin = alone ? 0 : work_.part * size; begin < end; begin += chunk) {
      if (round_.source == Source::kRow) {
        sieve_.sift_row(job_, work_.row, begin, min(begin + chunk, end));
      } else {
        sieve_.sift_list(entries_of(round_.source), begin, min(begin + chunk, end));
      }
      if (!alone) kept += list_staged();
    }
    return kept;
  }

  // Empties the stage. Returns how many were kept.
  FS_DEVICE u32 list_staged() const {
    const u32 kept = counts_.kept;
    if (thread_index() == 0) work_.slot = kept ? team().reserve(sieve_.staged()) : 0;
    sync_block();
    const EntryArrays<Item> list = entries_of(team_list());
    const u32 capacity = list_capacity(team_list());
    sieve_.count_staged([&, first = work_.slot](u32 slot, Item item) {
      if (first + slot < capacity) list.put(first + slot, item);
    });
    sync_block();
    if (thread_index() == 0) counts_.kept = 0;
    sync_block();
    return kept;
  }

  // Returns true if the stage holds the wanted entries and few others. Otherwise it leaves the next
  // round, after a barrier.
  FS_DEVICE bool decide(bool alone) const {
    Round next = round_;
    if (next.number++ == 0) next.rank = last_wanted(counts_.nans);
    const u32 kept = counts_.kept;
    const u32 before = next.skipped + counts_.below;
    const u32 count = job_.wanted.count();
    const bool holds = next.rank - before < kept;
    const bool is_few =
        kept <= min(count + count / 2 + 2 * kWarpSize, block_threads() * kSelectItems);
    if (holds && !(alone && is_few)) {
      if (alone) sieve_.count_staged([](u32, Item) {});
      const Source list = alone ? Source::kStage : team_list();
      const bool has_all =
          alone ? kept <= stage_capacity() : kept == counts_.listed && kept <= list_capacity(list);
      if (has_all) next = {list, kept, before, next.rank, next.number};
      sync_block();
      sieve_.narrow(next.rank - before, row_length(), wants_one());
    } else {
      sync_block();
    }
    if (thread_index() == 0) {
      round_ = next;
      work_.length = kept;
      if (!holds) bound_afresh();
    }
    sync_block();
    return holds && alone && is_few;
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
    const u32 first = round_.rank + 1 - count - round_.skipped - counts_.below;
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
FS_KERNEL(kMaxSorterThreads, 1)
select_in_blocks_kernel(FS_PARAMETER SelectJob<Word> job) {
  SelectBlock<Word>(job).run();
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
    if (plan.parts > 1) {
      job.team.boards = workspace.take<Board<Word>>(rows);
      enqueue_zero(queue, workspace);
      job.team.long_lists = Lists::take(workspace, size_t(rows) * plan.long_list);
      job.team.short_lists = Lists::take(workspace, size_t(rows) * plan.short_list);
    }
    const LaunchShape shape{rows * plan.parts, plan.threads,
                            select_footprint(sizeof(Word), plan.threads).shared_bytes};
    enqueue<select_in_blocks_kernel<Word>>(queue, "select_in_blocks", shape, plan.samples, job);
  });
}

}  // namespace fastsort::selection
