// One sort, as each route receives it.
#pragma once

#include "core/enqueue.cuh"
#include "core/records.cuh"
#include "core/rows.cuh"

namespace fastsort {

struct SortJob {
  Gate gate;
  const SortPlan& plan;
  EqualRows rows;       // Ragged: one row, of all keys.
  const void* offsets;  // Ragged only.
  Records source;
  Records sink;

  i64 keys() const { return rows.count * rows.length; }
};

}  // namespace fastsort
