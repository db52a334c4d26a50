// Runs one grid, giving turns to the warps of its resident blocks in a seeded random order.
#pragma once

#include "control.h"

namespace fastsort::emulator {

// Not re-entrant. Throws std::runtime_error on a fault, a divergent collective or a deadlock.
void run_grid(const Launch& launch, u32 resident_blocks, u64 seed, Counters* counters);

}  // namespace fastsort::emulator
