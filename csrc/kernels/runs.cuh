// Finds runs of equal keys, or the used entries of a tally, and writes every output of `unique`.
//
// Each warp streams through a stretch of its own. A first kernel counts the runs in each stretch,
// which also sizes the outputs; the second then needs neither look-back nor scratch for them.
#pragma once

#include "../api.h"
#include "../block/scan.cuh"
#include "../enqueue.cuh"
#include "../keys.cuh"
#include "../tally.cuh"

namespace fastsort {

// The runs that start in a stretch, or in all before it.
struct RunSummary {
  u64 runs;
  u64 last_start;

  FS_DEVICE void include(RunSummary other) {
    runs += other.runs;
    last_start = greater(last_start, other.last_start);
  }
};

struct RunJob {
  static constexpr u32 kWarps = 8;
  static constexpr u32 kThreads = kWarps * kWarpSize;
  static constexpr int kItems = 8;
  static constexpr u32 kBatch = kItems * kWarpSize;
  using Batch = Stripe<kItems>;

  Column column;
  i64 length;
  Tally tally;
  RunSummary* block_summaries;
  RunSummary* warp_summaries;
  u64* total;
  RunArrays arrays;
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
  const i64 share = divide_up(batches, grid_threads() / kWarpSize) * RunJob::kBatch;
  const i64 first = grid_thread_index() / kWarpSize * share;
  for (i64 begin = first; begin < lesser(first + share, length); begin += RunJob::kBatch) {
    visit(begin, RunJob::Batch(u32(lesser(length - begin, i64(RunJob::kBatch))), 0));
  }
}

// Calls visit(begin, stripe, raw keys, ballots of the keys that start a run) for each batch.
template <class Word, class Visit>
FS_DEVICE void visit_keys(const RunJob& job, Visit visit) {
  const Column& column = job.column;
  const void* array = reinterpret_cast<const void*>(column.keys);
  const KeyOrder<Word> order(column.key);
  const u32 lane = lane_index();
  bool first_batch = true;
  Word carried = 0;  // In the last lane: the key before its next 32.
  visit_stretch(job.length, [&](i64 begin, RunJob::Batch stripe) {
    Word keys[RunJob::kItems];
    load_key_stripe(keys, array, column.key.bytes, begin * column.step, column.step, stripe);
    if (first_batch && begin > 0 && lane == kWarpSize - 1) {
      carried = order.of(load_integer<Word>(array, column.key.bytes, (begin - 1) * column.step));
    }
    first_batch = false;
    u32 starts[RunJob::kItems];
    order.with_map([&](auto ordered) {
      FS_UNROLL
      for (int i = 0; i < RunJob::kItems; ++i) {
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
    u64 counts[RunJob::kItems];
    load_stripe<u64>(counts, tally.counts, begin, 1, stripe);
    u32 starts[RunJob::kItems];
    FS_UNROLL
    for (int i = 0; i < RunJob::kItems; ++i) starts[i] = ballot(counts[i] != 0);
    visit(begin, stripe, counts, starts);
  });
}

FS_DEVICE RunSummary summarize(u32 starts, i64 begin) {
  return {u64(count_ones(starts)), starts ? u64(begin + bit_length(starts) - 1) : 0};
}

template <class Word>
FS_KERNEL(RunJob::kThreads, 4)
count_runs_kernel(FS_PARAMETER RunJob job) {
  RunSummary summary{};
  const auto count = [&](i64 begin, RunJob::Batch, const auto&,
                         const u32(&starts)[RunJob::kItems]) {
    FS_UNROLL
    for (int i = 0; i < RunJob::kItems; ++i)
      summary.include(summarize(starts[i], begin + i * kWarpSize));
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
    for (u32 block = thread_index(); block < block_index(); block += RunJob::kThreads) {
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
    visit_keys<Word>(job_,
                     [&](i64 begin, RunJob::Batch stripe, const auto& keys, const auto& starts) {
                       FS_UNROLL
                       for (int i = 0; i < RunJob::kItems; ++i) {
                         if (stripe.holds(i)) write_key(keys[i], begin + i * kWarpSize, starts[i]);
                         before_.include(summarize(starts[i], begin + i * kWarpSize));
                       }
                     });
  }

  FS_DEVICE void write_from_tally() {
    const Tally& tally = job_.tally;
    const Word lowest = shuffle(lane_index() == 0 ? tally.lowest<Word>() : 0, 0);
    visit_tally(tally,
                [&](i64 begin, RunJob::Batch stripe, const auto& counts, const auto& starts) {
                  FS_UNROLL
                  for (int i = 0; i < RunJob::kItems; ++i) {
                    const i64 entry = begin + stripe.position(i);
                    const i64 run = i64(before_.runs) + count_ones(starts[i] & lower_lanes());
                    before_.runs += count_ones(starts[i]);
                    if (!counts[i]) continue;
                    if (arrays_.inverse) tally.counts[entry] = u64(run);
                    write_value(run, (lowest + Word(entry)) ^ Word(tally.column.key.flip));
                    write(arrays_.counts, run, i64(counts[i]));
                    if (arrays_.index)
                      write(arrays_.index, run, i64(~tally.inverted_first_positions[entry]));
                  }
                });
  }

  FS_DEVICE void pad() const {
    for (i64 run = i64(load_relaxed(job_.total)) + grid_thread_index(); run < arrays_.size;
         run += grid_threads()) {
      write_value(run, Word(arrays_.fill));
      write(arrays_.counts, run, 0);
      write(arrays_.index, run, -1);
    }
  }

 private:
  FS_DEVICE void write_key(Word key, i64 first_of_32, u32 starts) const {
    const i64 at = first_of_32 + lane_index();
    const bool starts_run = starts >> lane_index() & 1;
    RunSummary earlier = before_;
    earlier.include(summarize(starts & lower_lanes(), first_of_32));
    const i64 run = i64(earlier.runs) - !starts_run;

    const bool scatters = arrays_.inverse && !arrays_.run_numbers;
    i64 position = at;
    if (arrays_.order && (scatters || (starts_run && arrays_.index))) {
      position =
          i64(load_integer<u64>(reinterpret_cast<void*>(arrays_.order), arrays_.order_bytes, at));
    }
    if (scatters) reinterpret_cast<i64*>(arrays_.inverse)[position] = run;
    if (arrays_.run_numbers) reinterpret_cast<u32*>(arrays_.run_numbers)[at] = u32(run);
    if (starts_run) {
      write_value(run, key);
      write(arrays_.index, run, position);
      if (at > 0) write(arrays_.counts, run - 1, at - i64(earlier.last_start));
    }
    if (at == job_.length - 1) {
      write(arrays_.counts, run, starts_run ? 1 : job_.length - i64(earlier.last_start));
    }
  }

  FS_DEVICE void write_value(i64 run, Word key) const {
    if (run >= arrays_.size) return;
    store_integer(reinterpret_cast<void*>(arrays_.values), job_.column.key.bytes, run, key);
  }

  FS_DEVICE void write(Address array, i64 run, i64 value) const {
    if (array && run < arrays_.size) reinterpret_cast<i64*>(array)[run] = value;
  }

  const RunJob& job_;
  const RunArrays& arrays_;
  RunSummary before_{};  // The same in all lanes.
};

template <class Word>
FS_KERNEL(RunJob::kThreads, 3)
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
