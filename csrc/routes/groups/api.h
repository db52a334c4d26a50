// What Python calls to group ids of a known range.
#pragma once

#include "core/plan.h"
#include "core/queue.h"

namespace fastsort {

struct GroupJob {
  Column ids;
  i64 length;
  i64 size;  // The number of groups.
  u32 blocks;
  Address narrow_ids;
  int narrow_bytes;
  Address counts;  // For up to 256 groups: a u32 for each block and each of the 256.
  Address order;
  Address offsets;
  int index_bytes;
};

// Checks the ids, writes `narrow_ids`, and fills `counts` if there are any.
void read_ids(Queue& queue, const GroupJob& job);
// Writes both outputs from those.
void place_ids(Queue& queue, const GroupJob& job);
// Writes the offsets, from `narrow_ids` that have been sorted.
void find_offsets(Queue& queue, const GroupJob& job);

}  // namespace fastsort
