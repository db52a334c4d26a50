#include "memory.h"

#include <sys/mman.h>

#include <cerrno>
#include <system_error>

namespace fastsort::emulator {
namespace {

constexpr size_t kSharedGuardBytes = 4 << 20;
constexpr size_t kSharedStride = kSharedGuardBytes + kMaxSharedBytes;

void require(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), "fastsort emulator");
}

Region reserve(size_t bytes, int protection) {
  void* start =
      mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(start != MAP_FAILED);
  madvise(start, bytes, MADV_NOHUGEPAGE);  // Each stack touches a page or two.
  return {static_cast<char*>(start), bytes};
}

}  // namespace

Region all_stacks;
Region all_shared_memory;

void reserve_memory() {
  if (all_stacks.start) return;
  all_shared_memory = reserve(kMaxResidentBlocks * kSharedStride + kSharedGuardBytes, PROT_NONE);
  for (u32 slot = 0; slot < kMaxResidentBlocks; ++slot) {
    require(mprotect(shared_pages(slot).start, kMaxSharedBytes, PROT_READ | PROT_WRITE) == 0);
  }
  all_stacks = reserve(kMaxResidentBlocks * kMaxBlockThreads * kStackBytes, PROT_READ | PROT_WRITE);
}

Region block_stacks(u32 slot, u32 threads) {
  return {all_stacks.start + slot * kMaxBlockThreads * kStackBytes, threads * kStackBytes};
}

char* stack_top(u32 slot, u32 thread) {
  // Staggered, or a warp's frames would all compete for the same few sets of the first-level cache.
  const size_t stagger = thread % kWarpSize * 112;
  return block_stacks(slot, 0).start + (thread + 1) * kStackBytes - stagger;
}

Region shared_pages(u32 slot) {
  return {all_shared_memory.start + kSharedGuardBytes + slot * kSharedStride, kMaxSharedBytes};
}

u8* place_shared_memory(u32 slot, u32 bytes) {
  return reinterpret_cast<u8*>(shared_pages(slot).start) + (kMaxSharedBytes - bytes) / 16 * 16;
}

}  // namespace fastsort::emulator
