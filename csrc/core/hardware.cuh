// Every intrinsic and line of PTX. Each function has a plain C++ twin in the emulator.
//
// Blocks and grids are one-dimensional, and blocks are whole warps. All 32 lanes take part in each
// warp collective. Only sync_warp, sync_block and block_any order shared memory.
#pragma once

#include "core/types.h"

#ifdef FASTSORT_EMULATOR
#include "emulated_hardware.h"
#else

#define FS_DEVICE __device__ __forceinline__
#define FS_HOST_DEVICE __host__ __device__ __forceinline__
#define FS_KERNEL(max_threads, min_blocks) \
  __global__ void __launch_bounds__(max_threads, min_blocks)
#define FS_PARAMETER const __grid_constant__
#define FS_UNROLL _Pragma("unroll")
#define FS_NO_UNROLL _Pragma("unroll 1")

// Declared by <cassert> only without NDEBUG; the device runtime always provides it.
extern "C" __device__ void __assertfail(const char*, const char*, unsigned, const char*, size_t);

namespace fastsort {

constexpr u32 kAllLanes = 0xffffffffu;

FS_DEVICE u32 thread_index() { return threadIdx.x; }
FS_DEVICE u32 block_threads() { return blockDim.x; }
FS_DEVICE u32 block_index() { return blockIdx.x; }
FS_DEVICE u32 grid_blocks() { return gridDim.x; }

// Lets the compiler fold the size of a block that is always launched with it.
FS_DEVICE void assume_block_threads(u32 threads) {
  __builtin_assume(blockDim.x == threads);
  __builtin_assume(threadIdx.x < threads);
}

FS_DEVICE u8* shared_memory() {
  extern __shared__ __align__(16) u8 dynamic_shared[];
  return dynamic_shared;
}

// For a pointer that was kept in shared memory: without this its accesses are generic ones, which
// cannot be reordered with those to shared memory.
template <class T>
FS_DEVICE T* in_global(T* address) {
  __builtin_assume(__isGlobal(address));
  return address;
}

FS_DEVICE void sync_warp() { __syncwarp(); }
FS_DEVICE void sync_block() { __syncthreads(); }
FS_DEVICE bool block_any(bool vote) { return __syncthreads_or(vote); }

FS_DEVICE u32 ballot(bool vote) { return __ballot_sync(kAllLanes, vote); }

// T is a 32- or 64-bit integer.
template <class T>
FS_DEVICE T shuffle(T value, u32 lane) {
  return __shfl_sync(kAllLanes, value, lane);
}
template <class T>
FS_DEVICE T shuffle_up(T value, u32 distance) {
  return __shfl_up_sync(kAllLanes, value, distance);
}
template <class T>
FS_DEVICE T shuffle_xor(T value, u32 lane_mask) {
  return __shfl_xor_sync(kAllLanes, value, lane_mask);
}

// `value` plus that of the lane `distance` below, if there is one. The shuffle tells if there is.
FS_DEVICE u32 add_lower_lane(u32 value, u32 distance) {
  asm volatile(
      "{ .reg .pred found; .reg .b32 lower;\n"
      "  shfl.sync.up.b32 lower|found, %0, %1, 0, 0xffffffff;\n"
      "  @found add.u32 %0, %0, lower; }"
      : "+r"(value)
      : "r"(distance));
  return value;
}

// The lanes that hold the same value. Its time grows with the number of distinct values.
FS_DEVICE u32 match_value(u32 value) { return __match_any_sync(kAllLanes, value); }

// The lanes that agree with this one on a bit of `value`.
FS_DEVICE u32 match_bit(u32 value, int bit) {
  u32 lanes;
  // Written in C++, the predicate is turned into a mask and back.
  asm volatile(
      "{ .reg .pred set; .reg .b32 masked;\n"
      "  and.b32 masked, %1, %2;\n"
      "  setp.ne.u32 set, masked, 0;\n"
      "  vote.sync.ballot.b32 %0, set, 0xffffffff;\n"
      "  @!set not.b32 %0, %0; }"
      : "=r"(lanes)
      : "r"(value), "r"(1u << bit));
  return lanes;
}

// A three-way AND, which the compiler does not form by itself.
FS_DEVICE u32 and3(u32 a, u32 b, u32 c) {
  asm("lop3.b32 %0, %0, %1, %2, 0x80;" : "+r"(a) : "r"(b), "r"(c));
  return a;
}

// The lanes whose low eight bits are the same, in constant time.
FS_DEVICE u32 match_byte(u32 value) {
  // ptxas unpacks a word's bits into predicates all at once, and fails to compile if that takes all
  // seven while another is live. So the high four bits come from a second word.
  u32 high;
  asm("shr.u32 %0, %1, 4;" : "=r"(high) : "r"(value));
  u32 peers = match_bit(value, 0) & match_bit(value, 1);
  peers = and3(peers, match_bit(value, 2), match_bit(value, 3));
  peers = and3(peers, match_bit(high, 0), match_bit(high, 1));
  return and3(peers, match_bit(high, 2), match_bit(high, 3));
}

#if __CUDA_ARCH__ >= 800
FS_DEVICE u32 warp_or(u32 value) { return __reduce_or_sync(kAllLanes, value); }
FS_DEVICE u32 warp_max(u32 value) { return __reduce_max_sync(kAllLanes, value); }
FS_DEVICE u32 warp_sum(u32 value) { return __reduce_add_sync(kAllLanes, value); }
#else
FS_DEVICE u32 warp_or(u32 value) {
  for (u32 mask = 1; mask < kWarpSize; mask *= 2) value |= shuffle_xor(value, mask);
  return value;
}
FS_DEVICE u32 warp_max(u32 value) {
  for (u32 mask = 1; mask < kWarpSize; mask *= 2) value = ::max(value, shuffle_xor(value, mask));
  return value;
}
FS_DEVICE u32 warp_sum(u32 value) {
  for (u32 mask = 1; mask < kWarpSize; mask *= 2) value += shuffle_xor(value, mask);
  return value;
}
#endif

FS_DEVICE int count_ones(u32 bits) { return __popc(bits); }
// The number of bits up to and including the highest one that is set; 0 for 0.
FS_DEVICE int bit_length(u32 bits) { return 32 - __clz(bits); }
FS_DEVICE int bit_length(u64 bits) { return 64 - __clzll(bits); }
FS_DEVICE u32 multiply_high(u32 a, u32 b) { return __umulhi(a, b); }
// In C++, a multiplication by a power of two would become a shift, and the addition a second step.
FS_DEVICE u32 multiply_add(u32 a, u32 b, u32 c) {
  asm("mad.lo.u32 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  return a;
}
FS_DEVICE u64 multiply_high(u64 a, u64 b) { return __umul64hi(a, b); }

// Relaxed atomics on shared or global memory. T is u32 or u64. Each returns the old value.
template <class T>
FS_DEVICE T atomic_add(T* address, T value) {
  return atomicAdd(address, value);
}
template <class T>
FS_DEVICE T atomic_or(T* address, T value) {
  return atomicOr(address, value);
}
template <class T>
FS_DEVICE T atomic_max(T* address, T value) {
  return atomicMax(address, value);
}
template <class T>
FS_DEVICE T atomic_exchange(T* address, T value) {
  return atomicExch(address, value);
}
template <class T>
FS_DEVICE T atomic_compare_swap(T* address, T expected, T desired) {
  return atomicCAS(address, expected, desired);
}

// Words of global memory that blocks of one launch pass to each other. These loads pass L1 by, so
// warps queue at one address in L2: a word from an earlier kernel takes an ordinary load.
FS_DEVICE u32 load_relaxed(const u32* address) {
  u32 value;
  asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
  return value;
}
FS_DEVICE u64 load_relaxed(const u64* address) {
  u64 value;
  asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(address) : "memory");
  return value;
}
FS_DEVICE void store_relaxed(u32* address, u32 value) {
  asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" : : "l"(address), "r"(value) : "memory");
}
FS_DEVICE void store_relaxed(u64* address, u64 value) {
  asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" : : "l"(address), "l"(value) : "memory");
}

// Makes a relaxed write after it a release, and a relaxed read before it an acquire.
FS_DEVICE void fence_device() { asm volatile("fence.acq_rel.gpu;" : : : "memory"); }

// An atomic that is both a release and an acquire. It waits once, where two fences would twice.
FS_DEVICE u32 add_between_fences(u32* address, u32 value) {
  asm volatile("atom.acq_rel.gpu.global.add.u32 %0, [%1], %0;"
               : "+r"(value)
               : "l"(address)
               : "memory");
  return value;
}

// Goes in the body of every loop that waits for another block.
FS_DEVICE void spin_pause() { __nanosleep(20); }

// Stops the kernel and fails the stream with a message, in release builds too.
FS_DEVICE void fail(const char* message) { __assertfail(message, "fastsort", 0, "", sizeof(char)); }

}  // namespace fastsort

#endif
