// What Python asks of the two-pass route.
#pragma once

#include "core/plan.h"

namespace fastsort::two_pass {

u32 most_shared_bytes();

}  // namespace fastsort::two_pass
