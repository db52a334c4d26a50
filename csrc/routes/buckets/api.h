// What Python asks of the bucket route.
#pragma once

#include "core/plan.h"

namespace fastsort::buckets {

constexpr u32 kMostBuckets = 767;  // Of one segment.
constexpr u32 kCellsPerBucket = 16;
constexpr u32 kMostCells = 4096;

Footprint choose_footprint(int key_bytes, u32 most_buckets, u32 threads);
Footprint finish_footprint(EntryType type);

}  // namespace fastsort::buckets
