// What Python asks of the onesweep route.
#pragma once

#include "core/plan.h"

namespace fastsort {

Footprint sweep_footprint(int key_bytes, int payload_bytes, u32 threads);

}  // namespace fastsort
