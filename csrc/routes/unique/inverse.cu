// Launches the kernels of a large inverse: those that set frequent keys aside, and the scatter.
#include "routes/unique/api.h"
#include "routes/unique/scatter.cuh"
#include "routes/unique/thin.cuh"

namespace fastsort {
namespace {

template <class Word>
ThinJob<Word> thin_job(const ThinPlan& plan, Workspace& workspace) {
  using Job = ThinJob<Word>;
  ThinState* state = workspace.take<ThinState>(1);
  const Sample sample{plan.gate,        plan.column,
                      u32(plan.length), {Divisor::of(u32(plan.length / plan.sample.size))},
                      plan.sample,      workspace.take<Word>(plan.sample.size)};
  const i64 tiles = divide_up(plan.length, i64(kThinTile));
  return {sample,
          plan.least_copies,
          state,
          workspace.take<Word>(Job::kSlots),
          workspace.take<u16>(Job::kSlots),
          workspace.take<u32>(Job::kSlots),
          workspace.take<u16>(plan.length),
          workspace.take<u32>(tiles * (kThinThreads / kWarpSize)),
          as<Word>(plan.thinned)};
}

// Calls `body` with the job, and returns the bytes of workspace that it takes.
template <class Body>
size_t with_thin_job(const ThinPlan& plan, Body body) {
  Workspace workspace(as<void>(plan.workspace));
  with_word_type(plan.column.key.bytes,
                 [&](auto word) { body(word, thin_job<decltype(word)>(plan, workspace)); });
  return workspace.used();
}

}  // namespace

size_t thin_bytes(const ThinPlan& plan) {
  return with_thin_job(plan, [](auto, const auto&) {});
}

void thin(Queue& queue, const ThinPlan& plan) {
  with_thin_job(plan, [&](auto word, const auto& job) {
    using Word = decltype(word);
    using Job = ThinJob<Word>;
    enqueue_zero(queue, job.state, sizeof(ThinState));
    const LaunchShape draw{divide_up(plan.sample.size, kDrawThreads), kDrawThreads, 0};
    enqueue<draw_kernel<Word>>(queue, "draw", draw, 0, job.sample);
    const LaunchShape choose{1, kMaxThreads,
                             shared_bytes<ChooseShared>(Job::kSlots, plan.sample.slots)};
    enqueue<choose_frequent_kernel<Word>>(queue, "choose_frequent", choose, plan.sample.size, job);
    const LaunchShape shape{plan.blocks, kThinThreads, shared_bytes<ThinShared<Word>>()};
    enqueue<thin_kernel<Word>>(queue, "thin", shape, kThinTile, job);
  });
}

void scatter(Queue& queue, Address positions, Address values, Address sink, int sink_bytes,
             i64 length, Gate gate) {
  const u32 blocks = u32(divide_up(length, i64(kScatterTile)));
  const ScatterJob job{gate, as<u32>(positions), as<u32>(values), as<void>(sink), length};
  with_word_type(sink_bytes, [&](auto word) {
    enqueue<scatter_kernel<decltype(word)>>(queue, "scatter", {blocks, kScatterThreads, 0},
                                            kScatterTile, job);
  });
}

void restore(Queue& queue, const ThinPlan& plan, Address thinned_inverse, Address inverse,
             Address counts, i64 size) {
  with_thin_job(plan, [&](auto word, const auto& thin) {
    using Word = decltype(word);
    const RestoreJob<Word> job{thin, as<u32>(thinned_inverse), as<i64>(inverse), as<i64>(counts),
                               size};
    enqueue<restore_kernel<Word>>(queue, "restore", {plan.blocks, kThinThreads, 0}, kThinTile, job);
  });
}

}  // namespace fastsort
