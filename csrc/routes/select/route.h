// The select route's workspace and launches.
#pragma once

#include "core/sort_job.cuh"

namespace fastsort::selection {

void select_in_warps(Queue& queue, const SortJob& sort);
void select_in_blocks(Queue& queue, const SortJob& sort, Workspace& workspace);
void sort_by_slices(Queue& queue, const SortJob& sort);

}  // namespace fastsort::selection
