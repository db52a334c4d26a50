// Names that host and device code share.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fastsort {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using i16 = std::int16_t;
using u32 = std::uint32_t;
using u64 = unsigned long long;  // The type that CUDA's 64-bit atomics take.
using i64 = long long;

// Of device memory; 0 for an array that is not there.
using Address = std::uintptr_t;

constexpr int kWarpSize = 32;

// A CUDA stream, and the index of the device that owns it.
struct Stream {
  int device;
  std::uintptr_t handle;
};

struct LaunchShape {
  u32 blocks;
  u32 threads;
  u32 shared_bytes;
};

}  // namespace fastsort
