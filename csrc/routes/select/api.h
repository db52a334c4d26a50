// What Python asks of the select route.
#pragma once

#include "core/plan.h"

namespace fastsort::selection {

u32 warp_capacity(int key_bytes);
Footprint select_footprint(int key_bytes, u32 threads);
Footprint slice_footprint(int key_bytes, u32 threads);

}  // namespace fastsort::selection
