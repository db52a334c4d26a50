// The bucket route's workspace and launches.
#pragma once

#include <vector>

#include "core/sort_job.cuh"
#include "routes/buckets/job.cuh"

namespace fastsort::buckets {

void sort_by_buckets(Queue& queue, const SortJob& sort, Workspace& workspace);

class Route {
 public:
  // Takes the parts of the workspace that must be zeroed.
  Route(const SortJob& sort, Workspace& workspace);

  // Takes the rest of the workspace, and queues the kernels.
  void enqueue(Queue& queue, Workspace& workspace);

  // Open if the kernels leave the keys to plain passes, which may reuse all but the zeroed parts.
  Gate declined() const { return {&job_.state->plain, 1}; }

 private:
  void take_tables(Level& level, Workspace& workspace) const;
  void take_buffers(Workspace& workspace);

  const SortJob& sort_;
  Job job_;
  std::vector<Level> levels_;
};

}  // namespace fastsort::buckets
