// What Python asks of the on-chip sorts, and the transpose.
#pragma once

#include "core/plan.h"
#include "core/queue.h"

namespace fastsort {

Footprint block_footprint(int key_bytes, int staged_payload_bytes, u32 threads);

void transpose(Queue& queue, const TransposePlan& plan, Address source, int source_bytes,
               Address sink, int sink_bytes);

}  // namespace fastsort
