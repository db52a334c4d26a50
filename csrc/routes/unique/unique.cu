// Launches the kernels of the unique family.
#include "routes/unique/api.h"
#include "routes/unique/runs.cuh"
#include "routes/unique/tally.cuh"

namespace fastsort {
namespace {

Tally tally_in(const TallyPlan& plan) {
  Workspace workspace(as<void>(plan.workspace));
  return {plan, workspace};
}

RunJob run_job(const RunSearch& search, const RunArrays& arrays) {
  RunSummary* summaries = as<RunSummary>(search.workspace);
  const Address warp_summaries = search.workspace + search.blocks * sizeof(RunSummary);
  return {search.column,          search.length, as<u32>(search.shortened_length),
          tally_in(search.tally), summaries,     as<RunSummary>(warp_summaries),
          as<u64>(search.total),  arrays};
}

LaunchShape run_shape(const RunSearch& search) {
  return {search.blocks, kRunThreads, shared_bytes<RunShared>()};
}

}  // namespace

size_t tally_bytes(const TallyPlan& plan) {
  Workspace workspace(nullptr);
  [[maybe_unused]] const Tally layout(plan, workspace);
  return workspace.used();
}

void tally(Queue& queue, const TallyPlan& plan) {
  enqueue_zero(queue, as<void>(plan.workspace), tally_bytes(plan));
  with_word_type(plan.column.key.bytes, [&](auto word) {
    enqueue<tally_kernel<decltype(word)>>(queue, "tally",
                                          {plan.blocks, kTallyThreads, shared_bytes<TallyShared>()},
                                          kTallyTile, tally_in(plan));
  });
}

size_t run_search_bytes(u32 blocks) { return blocks * (1 + RunJob::kWarps) * sizeof(RunSummary); }

void count_runs(Queue& queue, const RunSearch& search) {
  enqueue_zero(queue, as<void>(search.total), sizeof(u64));
  with_word_type(search.column.key.bytes, [&](auto word) {
    enqueue<count_runs_kernel<decltype(word)>>(queue, "count_runs", run_shape(search),
                                               RunJob::kBatch, run_job(search, {}));
  });
}

void write_runs(Queue& queue, const RunSearch& search, const RunArrays& arrays) {
  const RunJob job = run_job(search, arrays);
  with_word_type(search.column.key.bytes, [&](auto word) {
    using Word = decltype(word);
    enqueue<write_runs_kernel<Word>>(queue, "write_runs", run_shape(search), RunJob::kBatch, job);
    if (job.tally.entries && arrays.inverse) {
      enqueue<look_up_kernel<Word>>(queue, "look_up", {search.tally.blocks, kTallyThreads, 0},
                                    kTallyTile, LookUpJob{job.tally, as<i64>(arrays.inverse)});
    }
  });
}

}  // namespace fastsort
