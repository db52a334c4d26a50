// The ragged route's workspace and launches.
#pragma once

#include "core/sort_job.cuh"

namespace fastsort {

// Lists the segments by length, and hands each list to the route for such rows.
void sort_segments(Queue& queue, const SortJob& sort, Workspace& workspace);

}  // namespace fastsort
