// The onesweep route's workspace and launches.
#pragma once

#include "core/sort_job.cuh"
#include "routes/onesweep/job.cuh"

namespace fastsort {

void sort_by_sweep(Queue& queue, const SortJob& sort, Workspace& workspace);

// The same in two steps, for routes that leave some keys to this one. The first takes the parts of
// the workspace that must be zeroed. The caller may then change the job's gate, or list its spans.
SweepJob take_sweep_job(const SortJob& sort, i64 most_rows, Workspace& workspace);
void enqueue_sweep(Queue& queue, const SortJob& sort, SweepJob job, Workspace& workspace);

}  // namespace fastsort
