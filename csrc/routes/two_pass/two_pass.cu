// Lays out the workspace of the two-pass route, and launches its kernels.
#include "routes/two_pass/api.h"
#include "routes/two_pass/high_pass.cuh"
#include "routes/two_pass/low_pass.cuh"
#include "routes/two_pass/route.h"

namespace fastsort::two_pass {

u32 most_shared_bytes() { return shared_bytes<HighShared>(); }

void sort_in_two_passes(Queue& queue, const SortJob& sort, Workspace& workspace) {
  if (sort.gate.word) throw std::logic_error("the two-pass route takes no gate");
  const u32 rows = u32(sort.rows.count);
  const u32 row_tiles = divide_up(u32(sort.rows.length), kTwoPassTile);
  const size_t tiles = size_t(rows) * row_tiles;
  u32 list_digits = kRadix;
  while (list_digits > 1 && list_digits * row_tiles > kTwoPassThreads * kListItems)
    list_digits /= 2;

  Job job{sort.plan.key, sort.rows, Divisor::of(row_tiles), list_digits, sort.source, sort.sink};
  job.next_ticket = workspace.take<u32>(1);
  job.low_totals = workspace.take<u64>(size_t(rows) * kRadix);
  job.high_counts = workspace.take<u32>(size_t(rows) * kRadix);
  enqueue_zero(queue, workspace);
  job.entries = workspace.take<Entry>(tiles * kTwoPassTile);
  job.runs = workspace.take<DigitRun>(tiles * kRadix);
  job.list = workspace.take<ListedRun>(tiles * kRadix);
  job.tile_runs = workspace.take<TileRuns>(tiles);
  job.look_back = workspace.take<u32>(tiles * kRadix);

  const auto shape = [](size_t blocks, u32 shared) {
    return LaunchShape{u32(blocks), kTwoPassThreads, shared};
  };
  enqueue<low_pass_kernel>(queue, "low_pass", shape(tiles, shared_bytes<LowShared>()), kTwoPassTile,
                           job);
  enqueue<list_runs_kernel>(
      queue, "list_runs", shape(rows * (kRadix / list_digits), shared_bytes<ListShared>()), 0, job);
  enqueue<high_pass_kernel>(queue, "high_pass", shape(tiles, shared_bytes<HighShared>()),
                            kTwoPassTile, job);
}

}  // namespace fastsort::two_pass
