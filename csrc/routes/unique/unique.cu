// Launches the kernels of the unique family.
#include "routes/unique/api.h"
#include "routes/unique/runs.cuh"
#include "routes/unique/tally.cuh"

namespace fastsort {
namespace {

// The parts that start at zero come first.
struct Search {
  RunJob job;
  OpenJob open;
  size_t zeroed_bytes;
  size_t bytes;

  explicit Search(const RunSearch& search) : job{}, open{} {
    Workspace workspace(as<void>(search.workspace));
    const TallyPlan& plan = search.tally;
    const auto quads_since = [&](size_t used) {
      return u32((workspace.used() - used) / sizeof(Quad));
    };
    open.state = workspace.take<SearchState>(1);
    const size_t state_bytes = workspace.used();
    open.hints =
        workspace.take<Quad>(search.has_hints ? search.length / RunJob::kBatch / 2 + 1 : 0);
    open.hint_quads = quads_since(state_bytes);
    zeroed_bytes = workspace.used();
    open.tally = {plan.column,
                  search.length,
                  plan.entries,
                  &open.state->overflowed,
                  workspace.take<u64>(plan.entries),
                  plan.first_positions ? workspace.take<u64>(plan.entries) : nullptr};
    open.table_quads = quads_since(zeroed_bytes);
    job = {search.column,
           search.length,
           as<u32>(search.shortened_length),
           open.tally,
           search.finds_counts,
           &open.state->total,
           search.has_hints ? reinterpret_cast<RunHint*>(open.hints) : nullptr,
           workspace.take<RunSummary>(search.blocks),
           workspace.take<RunSummary>(search.blocks * RunJob::kWarps),
           {}};
    bytes = workspace.used();
  }
};

}  // namespace

size_t run_search_bytes(const RunSearch& search) { return Search(search).bytes; }

Address begin_run_search(Queue& queue, const RunSearch& plan) {
  const Search search(plan);
  if (plan.tally.entries) {
    with_word_type(plan.column.key.bytes, [&](auto word) {
      using Word = decltype(word);
      const u32 quads = search.open.hint_quads + search.open.table_quads;
      const u32 blocks = divide_up(quads, kTallyTile);
      enqueue<open_tally_kernel<Word>>(queue, "open_tally", {blocks, kTallyThreads, 0}, 0,
                                       search.open);
      const LaunchShape shape{plan.tally.blocks, kTallyThreads, shared_bytes<TallyShared>()};
      enqueue<tally_kernel<Word>>(queue, "tally", shape, kTallyTile, search.job.tally);
    });
  } else {
    enqueue_zero(queue, search.open.state, search.zeroed_bytes);
  }
  return Address(search.job.hints);
}

void count_runs(Queue& queue, const RunSearch& search) {
  const LaunchShape shape{search.blocks, kRunThreads, shared_bytes<RunShared>()};
  with_word_type(search.column.key.bytes, [&](auto word) {
    enqueue<count_runs_kernel<decltype(word)>>(queue, "count_runs", shape, RunJob::kBatch,
                                               Search(search).job);
  });
}

void write_runs(Queue& queue, const RunSearch& search, const RunArrays& arrays) {
  RunJob job = Search(search).job;
  job.arrays = arrays;
  with_word_type(search.column.key.bytes, [&](auto word) {
    using Word = decltype(word);
    const LaunchShape shape{search.blocks, kRunThreads, shared_bytes<WriteShared<Word>>()};
    enqueue<write_runs_kernel<Word>>(queue, "write_runs", shape, RunJob::kBatch, job);
    if (job.tally.entries && arrays.inverse) {
      enqueue<look_up_kernel<Word>>(queue, "look_up", {search.tally.blocks, kTallyThreads, 0},
                                    kTallyTile, LookUpJob{job.tally, as<i64>(arrays.inverse)});
    }
  });
}

}  // namespace fastsort
