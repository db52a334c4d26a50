// The sanitized build: tells AddressSanitizer about the memory that the emulator manages itself.
#include <sanitizer/asan_interface.h>

#include "memory.h"
#include "monitor.h"

namespace fastsort::emulator {
namespace {

class SanitizedMonitor final : public Monitor {
 public:
  void block_started(u32 slot, u32, u32 shared_bytes) override {
    __asan_poison_memory_region(shared_pages(slot).start, shared_pages(slot).bytes);
    __asan_unpoison_memory_region(place_shared_memory(slot, shared_bytes), shared_bytes);
  }
  // Frames that never returned leave their red zones behind.
  void block_abandoned(u32 slot, u32 threads) override {
    const Region stacks = block_stacks(slot, threads);
    __asan_unpoison_memory_region(stacks.start, stacks.bytes);
  }
} sanitized;

}  // namespace

Monitor& monitor() { return sanitized; }

}  // namespace fastsort::emulator
