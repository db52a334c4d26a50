// How a fault inside a kernel leaves its fiber and becomes an exception.
#pragma once

#include <signal.h>

#include "lane.h"

namespace fastsort::emulator {

// Stands at the end of every warp's turn, and is where a faulting lane goes.
extern Lane scheduler_lane;

// Set by `fault`.
extern bool fault_pending;

// Throws std::runtime_error for the pending fault, with the thread and its source lines.
[[noreturn]] void throw_pending_fault();

// While it lives, a kernel's wild access or division by zero is a fault and not a crash.
class SignalTrap {
 public:
  SignalTrap();
  ~SignalTrap();
  SignalTrap(const SignalTrap&) = delete;
  SignalTrap& operator=(const SignalTrap&) = delete;
};

}  // namespace fastsort::emulator
