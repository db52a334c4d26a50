// The two-pass route's workspace and launches.
#pragma once

#include "core/sort_job.cuh"

namespace fastsort::two_pass {

void sort_in_two_passes(Queue& queue, const SortJob& sort, Workspace& workspace);

}  // namespace fastsort::two_pass
