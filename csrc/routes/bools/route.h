// The sort of bools, which is one stable split.
#pragma once

#include "core/sort_job.cuh"

namespace fastsort {

void split_bools(Queue& queue, const SortJob& sort, Workspace& workspace);

}  // namespace fastsort
