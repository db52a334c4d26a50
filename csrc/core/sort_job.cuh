// One sort, as each route receives it.
#pragma once

#include "core/enqueue.cuh"
#include "core/records.cuh"
#include "core/rows.cuh"
#include "core/run_hints.cuh"
#include "core/selection.cuh"

namespace fastsort {

struct SortJob {
  Gate gate;
  const SortPlan& plan;
  EqualRows rows;       // Ragged: one row, of all keys.
  const void* offsets;  // Ragged only.
  Records source;
  Records sink;
  Wanted wanted;
  RunHint* run_hints;

  i64 keys() const { return rows.count * rows.length; }

  // The outputs serve as a buffer until the last kernel writes them, if they have room for all
  // keys.
  Lender outputs() const {
    if (rows.dropped) return Lender(keys());
    return Lender(keys(), {sink.keys, plan.writes_keys ? plan.key.bytes : 0},
                  {sink.payloads, sink.payload_bytes});
  }
};

}  // namespace fastsort
