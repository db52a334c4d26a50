// The events that a build's checks can follow. A slot is the place of one resident block.
#pragma once

#include "control.h"

namespace fastsort::emulator {

class Monitor {
 public:
  virtual ~Monitor() = default;

  // `counters` is null when nobody will read them.
  virtual void launch_started(Counters* /*counters*/) {}
  virtual void block_started(u32 /*slot*/, u32 /*threads*/, u32 /*shared_bytes*/) {}
  virtual void block_abandoned(u32 /*slot*/, u32 /*threads*/) {}
  virtual void block_synced(u32 /*slot*/) {}
  virtual void warp_resumed(u32 /*slot*/, u32 /*warp*/) {}
  // These two concern the warp last resumed. It converges at each collective, and when it exits.
  virtual void warp_converged() {}
  virtual void warp_synced() {}
};

// Each of the three builds defines its own.
Monitor& monitor();

}  // namespace fastsort::emulator
