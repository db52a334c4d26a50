// The bucket route's workspace and launches.
#pragma once

#include <vector>

#include "core/sort_job.cuh"
#include "routes/buckets/job.cuh"
#include "routes/onesweep/job.cuh"

namespace fastsort::buckets {

void sort_by_buckets(Queue& queue, const SortJob& sort, Workspace& workspace);

class Route {
 public:
  // Takes the parts of the workspace that start at zero. With `most_listed`, the rows are spans
  // that a kernel lists, and the caller zeroes those parts; otherwise the first kernel does.
  Route(const SortJob& sort, Workspace& workspace, u32 most_listed = 0, u32 least_length = 0);

  // Takes the rest of the workspace, and queues the kernels. Then come the plain passes, which run
  // if those decline, and reuse all but the zeroed parts.
  void enqueue(Queue& queue, SweepJob plain, Workspace& workspace);

 private:
  void enqueue_buckets(Queue& queue, Workspace& workspace);
  void take_tables(Level& level, Workspace& workspace) const;
  void take_buffers(Workspace& workspace);

  const SortJob& sort_;
  Job job_;
  std::vector<Level> levels_;
};

}  // namespace fastsort::buckets
