// What a running CUDA thread sees of the emulator. Each thread is a fiber, called a lane here.
#pragma once

#include "core/types.h"
#include "fiber.h"

// Keeps the emulator's own accesses out of the race check and the counters.
#define FS_UNTRACED [[gnu::no_sanitize_thread]] inline

namespace fastsort::emulator {

// Why a lane gave up the processor.
enum class Wait : u8 {
  kPreempted,
  kSpin,
  kExit,
  kSyncBlock,
  kBlockAny,
  kSyncWarp,
  kBallot,
  kShuffle,
  kMatchValue,
  kMatchByte,
  kWarpOr,
  kWarpMax,
  kWarpSum,
};

enum class Access : u8 { kRead, kWrite, kAtomic, kRelaxed };

// A Wait in the low byte and a source line above it. Lanes that meet must have the same one.
using Site = u32;

constexpr Site make_site(Wait wait, u32 line) { return static_cast<u32>(wait) | line << 8; }

struct Lane {
  Context context;
  u64 value;  // A collective's operand, then its result.
  Site site;
  u16 source;  // The lane that a shuffle reads.
  u16 thread;
};

// One launch runs at a time, so this needs no thread-local storage.
struct Running {
  Lane* lane;
  Lane** next;  // The rest of this warp's turn. The last entry is the scheduler.
  u8* shared;
  u32 shared_bytes;
  u32 block;
  u32 block_threads;
  u32 grid_blocks;
  u64 preemption_dice;
  bool progressed;  // A word that another block may be waiting for has changed.
};

[[gnu::visibility("hidden")]] extern Running running;

// Ends the launch, which then throws. `code` is the kernel's instruction, if known. It never
// returns, but saying so would make AddressSanitizer unwind a stack that it does not know.
void fault(const char* message, const void* code = nullptr, const void* earlier_code = nullptr);

// Reports an access that the compiler's hooks must not see. Only the checked build defines it.
void trace(const void* address, size_t bytes, Access access);

FS_UNTRACED u64 wait_at(Wait wait, u32 line, u64 value = 0, u32 source = 0) {
  Lane* const self = running.lane;
  Lane* const next = *running.next++;
  self->site = make_site(wait, line);
  self->value = value;
  self->source = static_cast<u16>(source);
  running.lane = next;
  switch_context(&self->context, &next->context);
  return running.lane->value;
}

template <class T>
FS_UNTRACED T load_untraced(const T* address) {
  return *static_cast<const volatile T*>(address);
}

template <class T>
FS_UNTRACED void store_untraced(T* address, T value) {
  *address = value;
}

// Sometimes lets other warps run just after an access that blocks communicate through.
FS_UNTRACED void after_control_access(const void* address, bool changed) {
  const auto offset =
      reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(running.shared);
  if (offset < running.shared_bytes) return;
  running.progressed |= changed;
  running.preemption_dice = running.preemption_dice >> 1 | running.preemption_dice << 63;
  if (running.preemption_dice & 1) wait_at(Wait::kPreempted, 0);
}

}  // namespace fastsort::emulator
