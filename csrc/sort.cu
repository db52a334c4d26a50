// Hands a sort to the route that its plan names.
#include "sort.h"

#include "routes/bools/route.h"
#include "routes/buckets/route.h"
#include "routes/onesweep/route.h"
#include "routes/rows/route.h"
#include "routes/segments/route.h"
#include "routes/select/route.h"
#include "routes/two_pass/route.h"

namespace fastsort {

static EqualRows rows_of(const SortPlan& plan, Gate gate) {
  EqualRows rows{plan.route == Route::kRagged ? 1 : plan.rows, plan.length, plan.source, plan.sink,
                 gate.length};
  if (plan.selection.count) rows.dropped = plan.length - plan.selection.count;
  if (plan.route == Route::kSweep || plan.route == Route::kBuckets) {
    rows.sink.outer_stride = plan.length;
  }
  return rows;
}

size_t sort(Queue& queue, const SortPlan& plan, const SortArrays& arrays) {
  const SortJob job{
      arrays.gate,
      plan,
      rows_of(plan, arrays.gate),
      as<void>(arrays.offsets),
      {as<void>(arrays.keys), as<void>(arrays.payloads), plan.given_payload_bytes, false},
      {as<void>(arrays.sorted_keys), as<void>(arrays.sorted_payloads), plan.written_payload_bytes,
       false},
      {plan.selection, as<i64>(plan.selection.count ? arrays.offsets : 0)},
      as<RunHint>(arrays.run_hints)};
  Workspace workspace(as<void>(arrays.workspace));
  switch (plan.route) {
    case Route::kNetwork:
      sort_by_network(queue, job);
      break;
    case Route::kBlock:
      sort_by_block(queue, job, plan.block);
      break;
    case Route::kSlices:
      selection::sort_by_slices(queue, job);
      break;
    case Route::kSweep:
      sort_by_sweep(queue, job, workspace);
      break;
    case Route::kTwoPass:
      two_pass::sort_in_two_passes(queue, job, workspace);
      break;
    case Route::kBools:
      split_bools(queue, job, workspace);
      break;
    case Route::kBuckets:
      buckets::sort_by_buckets(queue, job, workspace);
      break;
    case Route::kRagged:
      sort_segments(queue, job, workspace);
      break;
    case Route::kWarpSelect:
      selection::select_in_warps(queue, job);
      break;
    case Route::kBlockSelect:
      selection::select_in_blocks(queue, job, workspace);
      break;
  }
  return workspace.used();
}

}  // namespace fastsort
