// Hands a sort to the route that its plan names.
#include "sort.h"

#include "routes/buckets/route.h"
#include "routes/onesweep/route.h"
#include "routes/rows/route.h"
#include "routes/segments/route.h"

namespace fastsort {

size_t sort(Queue& queue, const SortPlan& plan, const SortArrays& arrays) {
  const SortJob job{
      arrays.gate,
      plan,
      {plan.route == Route::kRagged ? 1 : plan.rows, plan.length, plan.source, plan.sink,
       arrays.gate.length},
      as<void>(arrays.offsets),
      {as<void>(arrays.keys), as<void>(arrays.payloads), plan.given_payload_bytes, false},
      {as<void>(arrays.sorted_keys), as<void>(arrays.sorted_payloads), plan.written_payload_bytes,
       false}};
  Workspace workspace(as<void>(arrays.workspace));
  switch (plan.route) {
    case Route::kNetwork:
      sort_by_network(queue, job);
      break;
    case Route::kBlock:
      sort_by_block(queue, job, plan.block);
      break;
    case Route::kSweep:
      sort_by_sweep(queue, job, workspace);
      break;
    case Route::kBuckets:
      buckets::sort_by_buckets(queue, job, workspace);
      break;
    case Route::kRagged:
      sort_segments(queue, job, workspace);
      break;
  }
  return workspace.used();
}

}  // namespace fastsort
