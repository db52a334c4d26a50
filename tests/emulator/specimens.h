// Small kernels with planted faults or known traffic, which test the emulator itself.
#pragma once

#include <string>

#include "core/types.h"

namespace fastsort::emulator {

void run_specimen(const std::string& name, LaunchShape shape, u32* data, u32 argument);

}  // namespace fastsort::emulator
