// The way in to every route that sorts.
#pragma once

#include "core/plan.h"
#include "core/queue.h"

namespace fastsort {

// No output shares memory with an input.
struct SortArrays {
  Address keys;
  Address payloads;
  Address offsets;  // Of ragged segments; or else, if present, each row's first wanted rank.
  Address sorted_keys;
  Address sorted_payloads;
  Address workspace;
  Gate gate;
  Address run_hints;  // Optional, for a single row: see core/run_hints.cuh.
};

// Returns the bytes of workspace that it used, which a rehearsal tells in advance.
size_t sort(Queue& queue, const SortPlan& plan, const SortArrays& arrays);

}  // namespace fastsort
