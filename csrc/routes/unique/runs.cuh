// Finds runs of equal keys, or the used entries of a tally, and writes every output of `unique`.
//
// Each warp streams through a stretch of its own. A first kernel counts the runs in each stretch,
// which also sizes the outputs; the second then needs neither look-back nor scratch for them.
#pragma once

#include "block/scan.cuh"
#include "core/enqueue.cuh"
#include "core/keys.cuh"
#include "core/rows.cuh"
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
  RunSummary* block_summaries;
  RunSummary* warp_summaries;
  u64* total;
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

// Calls visit(begin, stripe) for each batch of this warp's stretch.
template <class Visit>
FS_DEVICE void visit_stretch(i64 length, Visit visit) {
  const i64 batches = divide_up(length, i64(RunJob::kBatch));
  const i64 stretch = divide_up(batches, grid_threads() / kWarpSize) * RunJob::kBatch;
  const i64 first = grid_thread_index() / kWarpSize * stretch;
  for (i64 begin = first; begin < min(first + stretch, length); begin += RunJob::kBatch) {
    visit(begin, RunJob::Batch(u32(min(length - begin, i64(RunJob::kBatch))), 0));
  }
}

// Calls visit(begin, stripe, raw keys, ballots of the keys that start a run) for each batch.
template <class Word, class Visit>
FS_DEVICE void visit_keys(const RunJob& job, Visit visit) {
  const Column& column = job.column;
  const void* array = as<const void>(column.keys);
  const KeyOrder<Word> order(column.key);
  const u32 lane = lane_index();
  bool first_batch = true;
  Word carried = 0;  // In the last lane: the key before its next 32.
  visit_stretch(job.length_now(), [&](i64 begin, RunJob::Batch stripe) {
    Word keys[kRunItems];
    load_column(keys, column, begin, stripe);
    if (first_batch && begin > 0 && lane == kWarpSize - 1) {
      carried = order.of(load_integer<Word>(array, column.key.bytes, (begin - 1) * column.step));
    }
    first_batch = false;
    u32 starts[kRunItems];
    order.with_map([&](auto ordered) {
      FS_UNROLL
      for (int i = 0; i < kRunItems; ++i) {
        const Word key = ordered(keys[i]);
        const Word previous = shuffle_previous(key, carried);
        const bool is_first = i == 0 && begin + lane == 0;
        starts[i] = ballot(stripe.holds(i) && (key != previous || order.is_nan(key) || is_first));
        carried = key;
      }
    });
    visit(begin, stripe, keys, starts);
  });
}

// The same for a tally, with counts in place of keys.
template <class Visit>
FS_DEVICE void visit_tally(const Tally& tally, Visit visit) {
  visit_stretch(tally.entries, [&](i64 begin, RunJob::Batch stripe) {
    u64 counts[kRunItems];
    load_stripe<u64>(counts, tally.counts, begin, 1, stripe);
    u32 starts[kRunItems];
    FS_UNROLL
    for (int i = 0; i < kRunItems; ++i) starts[i] = ballot(counts[i] != 0);
    visit(begin, stripe, counts, starts);
  });
}

FS_DEVICE RunSummary summarize(const u32 (&starts)[kRunItems], i64 begin) {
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
FS_KERNEL(kRunThreads, kRunBlocks)
count_runs_kernel(FS_PARAMETER RunJob job) {
  RunSummary summary{};
  const auto count = [&](i64 begin, RunJob::Batch, const auto&, const u32(&starts)[kRunItems]) {
    summary.include(summarize(starts, begin));
  };
  if (job.tally.holds()) {
    visit_tally(job.tally, count);
  } else {
    visit_keys<Word>(job, count);
  }
  if (lane_index() == 0) job.warp_summaries[grid_thread_index() / kWarpSize] = summary;
  summary = carve_shared<RunShared>().combine(lane_index() == 0 ? summary : RunSummary{});
  if (thread_index() == 0) {
    job.block_summaries[block_index()] = summary;
    atomic_add(job.total, summary.runs);
  }
}

template <class Word>
class RunWriter {
 public:
  FS_DEVICE explicit RunWriter(const RunJob& job) : job_(job), arrays_(job.arrays) {
    for (u32 block = thread_index(); block < block_index(); block += kRunThreads) {
      before_.include(job.block_summaries[block]);
    }
    before_ = carve_shared<RunShared>().combine(before_);
    const RunSummary earlier_warp =
        lane_index() < warp_index()
            ? job.warp_summaries[block_index() * RunJob::kWarps + lane_index()]
            : RunSummary{};
    before_.include({warp_sum(earlier_warp.runs), warp_max(earlier_warp.last_start)});
  }

  FS_DEVICE void write_from_keys() {
    const i64 length = job_.length_now();
    const auto write_all = [&](i64 begin, auto stripe, const auto& keys, const auto& starts) {
      write_batch(begin, stripe, keys, starts);
      if (arrays_.counts) write_counts(begin, starts);
      before_.include(summarize(starts, begin));
      if (begin + stripe.warp_keys == length && lane_index() == 0) {
        write(arrays_.counts, i64(before_.runs) - 1, length - i64(before_.last_start));
      }
    };
    visit_keys<Word>(job_, write_all);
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
    for (i64 run = i64(load_relaxed(job_.total)) + grid_thread_index(); run < arrays_.size;
         run += grid_threads()) {
      write_value(run, Word(arrays_.fill));
      write(arrays_.counts, run, 0);
      write(arrays_.first_positions, run, -1);
    }
  }

 private:
  using Ballots = u32[kRunItems];

  // Calls visit(item, runs that start earlier in the batch, whether this key starts one).
  template <class Visit>
  static FS_DEVICE void for_each_key(const Ballots& starts, Visit visit) {
    int runs = 0;
    FS_UNROLL
    for (int i = 0; i < kRunItems; ++i) {
      visit(i, runs + count_ones(starts[i] & lower_lanes()), bool(starts[i] >> lane_index() & 1));
      runs += count_ones(starts[i]);
    }
  }

  // The entries of the outputs that are left for this batch; -1 if earlier ones had too few.
  FS_DEVICE int room() const {
    return int(max(min(arrays_.size - i64(before_.runs), i64(RunJob::kBatch)), i64(-1)));
  }

  template <class Stored, class Value>
  FS_DEVICE void write_at_starts(Address array, const Ballots& starts,
                                 const Value (&values)[kRunItems]) const {
    Stored* first = as<Stored>(array + before_.runs * sizeof(Stored));
    const int limit = room();
    for_each_key(starts, [&](int i, int run, bool starts_run) {
      if (starts_run && run < limit) first[run] = Stored(values[i]);
    });
  }

  FS_DEVICE void write_batch(i64 begin, RunJob::Batch stripe, const Word (&keys)[kRunItems],
                             const Ballots& starts) const {
    with_key_width<Word>(job_.column.key.bytes, [&](auto type) {
      write_at_starts<decltype(type)>(arrays_.values, starts, keys);
    });
    const i64 last_run = i64(before_.runs) - 1;
    if (arrays_.run_numbers) {
      u32* numbers = as<u32>(arrays_.run_numbers) + begin;
      for_each_key(starts, [&](int i, int run, bool starts_run) {
        if (stripe.holds(i)) numbers[stripe.position(i)] = u32(last_run) + run + starts_run;
      });
    }
    const bool scatters = arrays_.inverse && !arrays_.run_numbers;
    if (!scatters && !arrays_.first_positions) return;

    i64 positions[kRunItems];
    load_positions(positions, as<void>(arrays_.order), arrays_.order_bytes, begin, stripe);
    if (arrays_.first_positions) write_at_starts<i64>(arrays_.first_positions, starts, positions);
    if (!scatters) return;
    for_each_key(starts, [&](int i, int run, bool starts_run) {
      if (stripe.holds(i)) as<i64>(arrays_.inverse)[positions[i]] = last_run + run + starts_run;
    });
  }

  // The key that starts a run writes the count of the run before it.
  FS_DEVICE void write_counts(i64 begin, const Ballots& starts) const {
    const int limit = room();
    i64 last_start = i64(before_.last_start) - begin;
    for_each_key(starts, [&](int i, int run, bool starts_run) {
      const u32 lower = starts[i] & lower_lanes();
      const int at = i * kWarpSize + int(lane_index());
      const i64 previous = lower ? i * kWarpSize + bit_length(lower) - 1 : last_start;
      if (starts_run && run <= limit && begin + at > 0) {
        as<i64>(arrays_.counts)[i64(before_.runs) + run - 1] = at - previous;
      }
      if (starts[i]) last_start = i * kWarpSize + bit_length(starts[i]) - 1;
    });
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
