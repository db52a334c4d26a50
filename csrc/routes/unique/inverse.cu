// Launches the kernels of a large inverse: those that write it, and set frequent keys aside.
#include "routes/unique/api.h"
#include "routes/unique/invert.cuh"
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

InvertJob invert_job(const InvertPlan& plan, Workspace& workspace) {
  const i64 tiles = divide_up(plan.length, i64(1) << plan.tile_bits);
  const u32 windows = u32(divide_up(plan.length, i64(1) << plan.window_bits));
  return {plan,
          windows,
          workspace.take<RunMarks>(divide_up(plan.length, i64(kWarpSize))),
          workspace.take<u32>(tiles),
          workspace.take<u16>(tiles * (windows + 1)),
          as<u32>(plan.order),
          nullptr};
}

u32 threads_for(u32 key_bits) { return (1u << key_bits) / kWarpSize; }

}  // namespace

size_t invert_bytes(const InvertPlan& plan) {
  Workspace workspace(nullptr);
  invert_job(plan, workspace);
  return workspace.used();
}

u32 invert_shared_bytes(u32 tile_bits, u32 window_bits) {
  return max(shared_bytes<ByWindowShared>(threads_for(tile_bits)),
             shared_bytes<WindowShared>(threads_for(window_bits), true));
}

// The bin after the last window's gives its end.
u32 most_windows(u32 tile_bits) { return threads_for(tile_bits) * Bins::kPerThread - 1; }

void sort_by_window(Queue& queue, const InvertPlan& plan) {
  Workspace workspace(as<void>(plan.workspace));
  const u32 threads = threads_for(plan.tile_bits);
  const u32 tiles = u32(divide_up(plan.length, i64(1) << plan.tile_bits));
  enqueue<sort_by_window_kernel>(queue, "sort_by_window",
                                 {tiles, threads, shared_bytes<ByWindowShared>(threads)},
                                 1u << plan.tile_bits, invert_job(plan, workspace));
}

void write_windows(Queue& queue, const InvertPlan& plan, Address sink, int sink_bytes) {
  Workspace workspace(as<void>(plan.workspace));
  InvertJob job = invert_job(plan, workspace);
  job.sink = as<void>(sink);
  const bool on_chip = !plan.part_bits;
  const u32 threads = on_chip ? threads_for(plan.window_bits) : kWindowPartThreads;
  const LaunchShape shape{job.windows << plan.part_bits, threads,
                          shared_bytes<WindowShared>(threads, on_chip)};
  with_word_type(sink_bytes, [&](auto word) {
    enqueue<write_windows_kernel<decltype(word)>>(queue, "write_windows", shape,
                                                  1u << plan.window_bits, job);
  });
}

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
