// Launches the on-chip sorts, which need no workspace.
#pragma once

#include "core/sort_job.cuh"
#include "routes/rows/job.cuh"

namespace fastsort {

// Given lists, these sort the listed spans in place of the job's rows.
void sort_by_network(Queue& queue, const SortJob& sort, const SpanList* list_for_each_width = {});
void sort_by_block(Queue& queue, const SortJob& sort, Grid grid, SpanList list = {});

}  // namespace fastsort
