// The checked build. Kernels are compiled with -fsanitize=thread for the call that it puts before
// each access; the hooks are defined here, and ThreadSanitizer itself is not linked.
#include <cstdio>

#include "memory.h"
#include "monitor.h"
#include "race_check.h"
#include "traffic.h"

// The linker's names for the bounds of this module, which holds constants and the parameter.
extern "C" [[gnu::visibility("hidden")]] char __ehdr_start[], _end[];

namespace fastsort::emulator {
namespace {

class CheckedMonitor final : public Monitor {
 public:
  void launch_started(Counters* counters) override { counters_ = counters; }
  void block_started(u32 slot, u32 threads, u32 shared_bytes) override {
    slots_[slot].races.start_block(shared_bytes);
    slots_[slot].warps.assign(threads / kWarpSize, {});
  }
  void block_synced(u32 slot) override { slots_[slot].races.sync_block(); }
  void warp_resumed(u32 slot, u32 warp) override {
    slot_ = &slots_[slot];
    warp_ = warp;
  }
  void warp_converged() override {
    if (counters_) slot_->warps[warp_].count_into(*counters_);
  }
  void warp_synced() override { slot_->races.sync_warp(warp_); }

  void access(const void* address, u32 bytes, Access kind, const void* code) {
    const auto number = reinterpret_cast<std::uintptr_t>(address);
    if (number & (bytes - 1)) fault("misaligned access", code);
    if (all_shared_memory.holds(address)) {
      shared_access(static_cast<const u8*>(address) - running.shared, bytes, kind, code);
    } else if (counters_) {
      count_global_access(number, bytes, kind, code);
    }
  }

 private:
  struct Slot {
    RaceCheck races;
    std::vector<WarpTraffic> warps;
  };

  void shared_access(i64 offset, u32 bytes, Access kind, const void* code) {
    if (offset < 0 || offset + bytes > running.shared_bytes) {
      char message[96];
      std::snprintf(message, sizeof message, "out-of-bounds shared access at byte %lld of %u",
                    offset, running.shared_bytes);
      fault(message, code);
    }
    const u32 thread = running.lane->thread;
    slot_->races.access(static_cast<u32>(offset), bytes, kind, thread, code);
    if (counters_) slot_->warps[warp_].add(code, thread % kWarpSize, offset, bytes, kind, true);
  }

  void count_global_access(u64 address, u32 bytes, Access kind, const void* code) {
    if (kind == Access::kAtomic || kind == Access::kRelaxed) {
      counters_->control_bytes += bytes;
      return;
    }
    (kind == Access::kRead ? counters_->read_bytes : counters_->written_bytes) += bytes;
    slot_->warps[warp_].add(code, running.lane->thread % kWarpSize, address, bytes, kind, false);
  }

  Counters* counters_ = nullptr;
  Slot slots_[kMaxResidentBlocks];
  Slot* slot_ = nullptr;
  u32 warp_ = 0;
} checked;

// Inlined into each hook, whose return address is then just after the kernel's instruction.
[[gnu::always_inline]] inline void observe(const void* address, size_t bytes, Access kind) {
  const Region module{__ehdr_start, static_cast<size_t>(_end - __ehdr_start)};
  if (all_stacks.holds(address) || module.holds(address) || !inside_kernel()) return;
  checked.access(address, static_cast<u32>(bytes), kind,
                 static_cast<char*>(__builtin_return_address(0)) - 1);
}

// A copy of a struct that is aligned to less than its size moves in pieces on a GPU too.
[[gnu::always_inline]] inline void observe_range(const char* address, size_t bytes, Access kind) {
  if (all_stacks.holds(address)) return;
  const size_t piece =
      size_t{1} << __builtin_ctzll(reinterpret_cast<std::uintptr_t>(address) | bytes | 8);
  for (size_t done = 0; done < bytes; done += piece) observe(address + done, piece, kind);
}

}  // namespace

Monitor& monitor() { return checked; }

void trace(const void* address, size_t bytes, Access kind) { observe(address, bytes, kind); }

extern "C" {

#define FS_ACCESS_HOOKS(bytes)                                                       \
  void __tsan_read##bytes(void* address) { observe(address, bytes, Access::kRead); } \
  void __tsan_write##bytes(void* address) { observe(address, bytes, Access::kWrite); }
FS_ACCESS_HOOKS(1)
FS_ACCESS_HOOKS(2)
FS_ACCESS_HOOKS(4)
FS_ACCESS_HOOKS(8)
FS_ACCESS_HOOKS(16)

void __tsan_read_range(char* start, size_t bytes) { observe_range(start, bytes, Access::kRead); }
void __tsan_write_range(char* start, size_t bytes) { observe_range(start, bytes, Access::kWrite); }

// The host code beside the kernels is instrumented too. Local statics need the atomic load.
void __tsan_init() {}
void __tsan_vptr_update(void**, void*) {}
u8 __tsan_atomic8_load(const u8* address, int) {
  return __atomic_load_n(address, __ATOMIC_SEQ_CST);
}

}  // extern "C"

}  // namespace fastsort::emulator
