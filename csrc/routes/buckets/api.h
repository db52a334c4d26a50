// What Python asks of the bucket route.
#pragma once

#include "core/plan.h"

namespace fastsort::buckets {

u32 most_buckets(EntryType type);  // Of one segment.
Footprint choose_footprint(int key_bytes, u32 most_buckets, u32 threads);
Footprint finish_footprint(EntryType type);

}  // namespace fastsort::buckets
