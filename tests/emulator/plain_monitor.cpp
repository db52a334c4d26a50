// The fast build checks only what the scheduler itself sees.
#include "monitor.h"

namespace fastsort::emulator {

Monitor& monitor() {
  static Monitor instance;
  return instance;
}

}  // namespace fastsort::emulator
