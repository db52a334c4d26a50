// Where the stacks and the shared memory of resident blocks lie.
#pragma once

#include "core/types.h"

namespace fastsort::emulator {

constexpr u32 kMaxResidentBlocks = 160;
constexpr u32 kMaxBlockThreads = 1024;
constexpr u32 kMaxSharedBytes = 256 << 10;
// An odd number of pages, which spreads the stacks over the cache.
constexpr size_t kStackBytes = 68 << 10;

struct Region {
  char* start = nullptr;
  size_t bytes = 0;

  bool holds(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(start) <
           bytes;
  }
};

// Both are empty until reserve_memory has run.
extern Region all_stacks;
extern Region all_shared_memory;

// Reserves addresses only: pages are committed when first touched, and kept for later launches.
void reserve_memory();

Region block_stacks(u32 slot, u32 threads);
char* stack_top(u32 slot, u32 thread);

// The accessible pages around one block's shared memory. Those on either side fault.
Region shared_pages(u32 slot);
// Ends as near the end of shared_pages as its 16-byte alignment allows.
u8* place_shared_memory(u32 slot, u32 bytes);

// Whether the calling code is a kernel's, as opposed to host code on any thread.
[[gnu::always_inline]] inline bool inside_kernel() {
  return all_stacks.holds(__builtin_frame_address(0));
}

}  // namespace fastsort::emulator
