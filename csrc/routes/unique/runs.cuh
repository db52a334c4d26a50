// Finds runs of equal keys, or the used entries of a tally, and writes every output of `unique`.
//
// Each warp streams through a stretch of its own. A first kernel counts the runs in each stretch,
// which also sizes the outputs; the second then needs neither look-back nor scratch for them.
#pragma once

#include "block/scan.cuh"
#include "core/enqueue.cuh"
#include "core/keys.cuh"
#include "core/rows.cuh"
#include "core/run_hints.cuh"
#include "routes/unique/api.h"
#include "routes/unique/table.cuh"

namespace fastsort {

// The runs that start in a stretch, or in all before it.
struct RunSummary {
  u64 runs;
  u64 last_start;

  FS_DEVICE void include(RunSummary other) {
    runs += other.runs;
    last_start = max(last_start, other.last_start);
  }
};

struct RunJob {
  static constexpr u32 kWarps = kRunThreads / kWarpSize;
  static constexpr u32 kBatch = kRunItems * kWarpSize;
  using Batch = Stripe<kRunItems>;

  Column column;
  i64 length;
  const u32* shortened_length;
  Tally tally;
  bool finds_counts;
  u64* total;
  RunHint* hints;  // Optional.
  RunSummary* block_summaries;
  RunSummary* warp_summaries;
  RunArrays arrays;

  FS_DEVICE i64 length_now() const { return shortened(length, shortened_length); }
};

struct RunShared {
  u64* partials;

  template <class Arena>
  FS_HOST_DEVICE explicit RunShared(Arena& arena)
      : partials(arena.template take<u64>(2 * kWarpSize)) {}

  FS_DEVICE RunSummary combine(RunSummary own) const {
    return {block_sum(own.runs, partials), block_max(own.last_start, partials + kWarpSize)};
  }
};

// The positions that this warp streams through.
struct Stretch {
  i64 begin;
  i64 end;

  FS_DEVICE explicit Stretch(i64 length) {
    const i64 batches = divide_up(length, i64(RunJob::kBatch));
    const i64 keys = divide_up(batches, grid_threads() / kWarpSize) * RunJob::kBatch;
    begin = grid_thread_index() / kWarpSize * keys;
    end = min(begin + keys, length);
  }

  FS_DEVICE RunJob::Batch batch_at(i64 first) const {
    return RunJob::Batch(u32(min(end - first, i64(RunJob::kBatch))), 0);
  }

  template <class Visit>
  FS_DEVICE void for_each_batch(Visit visit) const {
    FS_NO_UNROLL
    for (i64 first = begin; first < end; first += RunJob::kBatch) visit(first, batch_at(first));
  }
};

using Ballots = u32[kRunItems];

// Loads a batch of raw keys, with ballots of those that start a run.
template <class Word>
FS_DEVICE void load_batch(Word (&keys)[kRunItems], Ballots& starts, const Column& column, i64 begin,
                          RunJob::Batch stripe) {
  const KeyOrder<Word> order(column.key);
  load_column(keys, column, begin, stripe);
  const Word earlier = key_at<Word>(column, max(begin - 1, i64(0)));
  order.with_map([&](auto ordered) {
    Word carried = ordered(earlier);  // In the last lane: the key before its next 32.
    FS_UNROLL
    for (int i = 0; i < kRunItems; ++i) {
      const Word key = ordered(keys[i]);
      const Word previous = shuffle_previous(key, carried);
      const bool is_first = i == 0 && begin + lane_index() == 0;
      starts[i] = ballot(stripe.holds(i) && (key != previous || order.is_nan(key) || is_first));
      carried = key;
    }
  });
}

// Calls visit(begin, stripe, counts, ballots of the used entries) for each batch of a tally.
template <class Visit>
FS_DEVICE void visit_tally(const Tally& tally, Visit visit) {
  Stretch(tally.entries).for_each_batch([&](i64 begin, RunJob::Batch stripe) {
    u64 counts[kRunItems];
    load_stripe<u64>(counts, tally.counts, begin, 1, stripe);
    u32 starts[kRunItems];
    FS_UNROLL
    for (int i = 0; i < kRunItems; ++i) starts[i] = ballot(counts[i] != 0);
    visit(begin, stripe, counts, starts);
  });
}

FS_DEVICE RunSummary summarize(const Ballots& starts, i64 begin) {
  u32 runs = 0;
  u32 last_start = 0;
  FS_UNROLL
  for (int i = 0; i < kRunItems; ++i) {
    runs += count_ones(starts[i]);
    if (starts[i]) last_start = i * kWarpSize + bit_length(starts[i]) - 1;
  }
  return {runs, runs ? u64(begin) + last_start : 0};
}

template <class Word>
FS_DEVICE bool starts_run(const Column& column, i64 position) {
  const KeyOrder<Word> order(column.key);
  const Word previous = order.of(key_at<Word>(column, max(position - 1, i64(0))));
  const Word key = order.of(key_at<Word>(column, position));
  return key != previous || order.is_nan(key) || position == 0;
}

// Each lane takes one batch's hint. Counts also need to know where the last run starts.
template <class Word>
FS_DEVICE RunSummary count_in_keys(const RunJob& job) {
  const Stretch stretch(job.length_now());
  RunSummary summary{};
  FS_NO_UNROLL
  for (i64 first = stretch.begin; first < stretch.end; first += kWarpSize * RunJob::kBatch) {
    const i64 own = first + lane_index() * RunJob::kBatch;
    const RunHint hint =
        job.hints && own < stretch.end ? job.hints[own / RunJob::kBatch] : RunHint{};
    u32 unread = ballot(own < stretch.end && !hint.is_usable());
    const u32 starts =
        hint.is_usable()
            ? hint.starts() +
                  (hint.seams() && starts_run<Word>(job.column, own + hint.seam_position()))
            : 0;
    const u32 hinted_starts = ballot(job.finds_counts && starts);
    if (hinted_starts) unread |= 1u << (bit_length(hinted_starts) - 1);
    summary.runs += warp_sum(unread >> lane_index() & 1 ? 0 : starts);
    FS_NO_UNROLL
    for (; unread; unread &= unread - 1) {
      const i64 begin = first + lowest_bit(unread) * RunJob::kBatch;
      Word keys[kRunItems];
      Ballots ballots;
      load_batch(keys, ballots, job.column, begin, stretch.batch_at(begin));
      summary.include(summarize(ballots, begin));
    }
  }
  return summary;
}

template <class Word>
FS_KERNEL(kRunThreads, kRunBlocks)
count_runs_kernel(FS_PARAMETER RunJob job) {
  RunSummary summary{};
  if (job.tally.holds()) {
    visit_tally(job.tally, [&](i64 begin, RunJob::Batch, const auto&, const Ballots& used) {
      summary.include(summarize(used, begin));
    });
  } else {
    summary = count_in_keys<Word>(job);
  }
  if (lane_index() == 0) job.warp_summaries[grid_thread_index() / kWarpSize] = summary;
  summary = carve_shared<RunShared>().combine(lane_index() == 0 ? summary : RunSummary{});
  if (thread_index() == 0) {
    job.block_summaries[block_index()] = summary;
    atomic_add(job.total, summary.runs);
  }
}

// Each warp stages the runs that start in its batch, so that it can write whole sectors.
template <class Word>
struct WriteShared {
  RunShared sums;
  Word* keys;
  u8* positions;

  template <class Arena>
  FS_HOST_DEVICE explicit WriteShared(Arena& arena)
      : sums(arena),
        keys(arena.template take<Word>(kRunTile)),
        positions(arena.template take<u8>(kRunTile)) {}
};

template <class Word>
class RunWriter {
  static_assert(RunJob::kBatch <= 256);

 public:
  FS_DEVICE explicit RunWriter(const RunJob& job)
      : job_(job), arrays_(job.arrays), shared_(carve_shared<WriteShared<Word>>()) {
    for (u32 block = thread_index(); block < block_index(); block += kRunThreads) {
      before_.include(job.block_summaries[block]);
    }
    before_ = shared_.sums.combine(before_);
    const RunSummary earlier_warp =
        lane_index() < warp_index()
            ? job.warp_summaries[block_index() * RunJob::kWarps + lane_index()]
            : RunSummary{};
    before_.include({warp_sum(earlier_warp.runs), warp_max(earlier_warp.last_start)});
  }

  FS_DEVICE void write_from_keys() {
    const i64 length = job_.length_now();
    Stretch(length).for_each_batch([&](i64 begin, RunJob::Batch stripe) {
      Word keys[kRunItems];
      Ballots starts;
      load_batch(keys, starts, job_.column, begin, stripe);
      const u32 runs = stage(keys, starts, stripe);
      if (runs) write_staged(begin, runs);
      number_keys(begin, stripe, starts);
      before_.runs += runs;
      if (runs) before_.last_start = begin + staged(shared_.positions)[runs - 1];
      if (begin + stripe.warp_keys == length && lane_index() == 0) {
        write(arrays_.counts, i64(before_.runs) - 1, length - i64(before_.last_start));
      }
    });
  }

  FS_DEVICE void write_from_tally() {
    const Tally& tally = job_.tally;
    const Word lowest = shuffle(lane_index() == 0 ? tally.lowest<Word>() : 0, 0);
    visit_tally(
        tally, [&](i64 begin, RunJob::Batch stripe, const auto& counts, const auto& starts) {
          FS_UNROLL
          for (int i = 0; i < kRunItems; ++i) {
            const i64 entry = begin + stripe.position(i);
            const i64 run = i64(before_.runs) + count_ones(starts[i] & lower_lanes());
            before_.runs += count_ones(starts[i]);
            if (!counts[i]) continue;
            if (arrays_.inverse) tally.counts[entry] = u64(run);
            write_value(run, (lowest + Word(entry)) ^ Word(tally.column.key.flip));
            write(arrays_.counts, run, i64(counts[i]));
            if (arrays_.first_positions)
              write(arrays_.first_positions, run, i64(~tally.inverted_first_positions[entry]));
          }
        });
  }

  FS_DEVICE void pad() const {
    if (arrays_.total && grid_thread_index() == 0) *as<u64>(arrays_.total) = *job_.total;
    for (i64 run = i64(*job_.total) + grid_thread_index(); run < arrays_.size;
         run += grid_threads()) {
      write_value(run, Word(arrays_.fill));
      write(arrays_.counts, run, 0);
      write(arrays_.first_positions, run, -1);
    }
  }

 private:
  // Calls visit(item, runs that start earlier in the batch, whether this key starts one).
  template <class Visit>
  static FS_DEVICE u32 for_each_key(const Ballots& starts, Visit visit) {
    u32 runs = 0;
    FS_UNROLL
    for (int i = 0; i < kRunItems; ++i) {
      visit(i, runs + count_ones(starts[i] & lower_lanes()), bool(starts[i] >> lane_index() & 1));
      runs += count_ones(starts[i]);
    }
    return runs;
  }

  template <class T>
  static FS_DEVICE T* staged(T* array) {
    return array + warp_index() * RunJob::kBatch;
  }

  FS_DEVICE u32 stage(const Word (&keys)[kRunItems], const Ballots& starts,
                      RunJob::Batch stripe) const {
    sync_warp();
    const u32 runs = for_each_key(starts, [&](int i, u32 run, bool starts_run) {
      if (!starts_run) return;
      staged(shared_.keys)[run] = keys[i];
      staged(shared_.positions)[run] = u8(stripe.position(i));
    });
    sync_warp();
    return runs;
  }

  // Writes value_of(slot) to entry `first + slot` of an output, as far as it has one.
  template <class Stored, class ValueOf>
  FS_DEVICE void write_slots(Address array, i64 first, u32 slots, ValueOf value_of) const {
    if (!array) return;
    Stored* entries = as<Stored>(array) + first;
    const int end = int(max(min(arrays_.size - first, i64(slots)), i64(0)));
    const int own = int(lane_index()) - int(max(first, i64(0)) % kWarpSize);
    const int least = first < 0;
    FS_UNROLL
    for (int i = 0; i <= kRunItems; ++i) {
      const int slot = own + i * kWarpSize;
      if (slot >= least && slot < end) entries[slot] = Stored(value_of(slot));
    }
  }

  FS_DEVICE void write_staged(i64 begin, u32 runs) const {
    const i64 first = i64(before_.runs);
    const auto start_of = [&](int slot) { return begin + staged(shared_.positions)[slot]; };
    with_key_width<Word>(job_.column.key.bytes, [&](auto type) {
      write_slots<decltype(type)>(arrays_.values, first, runs,
                                  [&](int slot) { return staged(shared_.keys)[slot]; });
    });
    // A run's start gives the count of the run before it.
    write_slots<i64>(arrays_.counts, first - 1, runs, [&](int slot) {
      return start_of(slot) - (slot ? start_of(slot - 1) : i64(before_.last_start));
    });
    write_slots<i64>(arrays_.first_positions, first, runs, [&](int slot) {
      if (!arrays_.order) return start_of(slot);
      return arrays_.order_bytes == 8 ? as<i64>(arrays_.order)[start_of(slot)]
                                      : as<u32>(arrays_.order)[start_of(slot)];
    });
  }

  FS_DEVICE void number_keys(i64 begin, RunJob::Batch stripe, const Ballots& starts) const {
    const i64 last_run = i64(before_.runs) - 1;
    if (arrays_.marks) {
      RunMarks own{0, u32(last_run)};
      FS_UNROLL
      for (u32 i = 0; i < kRunItems; ++i) {
        if (i == lane_index()) own.starts = starts[i];
        if (i < lane_index()) own.earlier_run += count_ones(starts[i]);
      }
      if (int(lane_index() * kWarpSize) < stripe.warp_keys) {
        as<RunMarks>(arrays_.marks)[begin / kWarpSize + lane_index()] = own;
      }
    } else if (arrays_.inverse) {
      i64 positions[kRunItems];
      load_positions(positions, as<void>(arrays_.order), arrays_.order_bytes, begin, stripe);
      for_each_key(starts, [&](int i, u32 run, bool starts_run) {
        if (stripe.holds(i)) as<i64>(arrays_.inverse)[positions[i]] = last_run + run + starts_run;
      });
    }
  }

  FS_DEVICE void write_value(i64 run, Word key) const {
    if (run >= arrays_.size) return;
    store_integer(as<void>(arrays_.values), job_.column.key.bytes, run, key);
  }

  FS_DEVICE void write(Address array, i64 run, i64 value) const {
    if (array && run < arrays_.size) as<i64>(array)[run] = value;
  }

  const RunJob& job_;
  const RunArrays& arrays_;
  const WriteShared<Word> shared_;
  RunSummary before_{};  // The same in all lanes.
};

template <class Word>
FS_KERNEL(kRunThreads, kRunBlocks)
write_runs_kernel(FS_PARAMETER RunJob job) {
  RunWriter<Word> writer(job);
  if (job.tally.holds()) {
    writer.write_from_tally();
  } else {
    writer.write_from_keys();
  }
  writer.pad();
}

}  // namespace fastsort
