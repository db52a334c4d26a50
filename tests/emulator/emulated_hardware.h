// The plain C++ twin of each function in csrc/core/hardware.cuh.
//
// Collectives take their caller's line, so that lanes which meet at different ones are caught.
#pragma once

#include <type_traits>

#include "lane.h"

#define FS_DEVICE inline
#define FS_HOST_DEVICE inline
// C++ has no other place for the bound: it becomes that many no-ops before the entry point, which
// `launch` counts.
#define FS_KERNEL(max_threads, min_blocks) \
  __attribute__((patchable_function_entry((max_threads), (max_threads)))) void
#define FS_PARAMETER const
#define FS_UNROLL
#define FS_NO_UNROLL

namespace fastsort {
namespace emulator {

template <class T>
constexpr bool kIsAtomicWord = std::is_same_v<T, u32> || std::is_same_v<T, u64>;

template <class T>
[[gnu::always_inline]] inline T read_control_word(const T* address, [[maybe_unused]] Access kind) {
#ifdef __SANITIZE_THREAD__
  trace(address, sizeof(T), kind);
#endif
  return load_untraced(address);
}

template <class T, class Change>
[[gnu::always_inline]] inline T change_control_word(T* address, Access kind, Change change) {
  static_assert(kIsAtomicWord<T>);
  const T old = read_control_word(address, kind);
  const T changed = change(old);
  store_untraced(address, changed);
  after_control_access(address, changed != old);
  return old;
}

template <class T>
inline T read_lane(T value, u32 source, u32 line) {
  static_assert(std::is_integral_v<T> && sizeof(T) >= 4);
  return static_cast<T>(wait_at(Wait::kShuffle, line, static_cast<u64>(value), source % kWarpSize));
}

inline u32 reduce(Wait wait, u32 value, u32 line) {
  return static_cast<u32>(wait_at(wait, line, value));
}

}  // namespace emulator

constexpr u32 kAllLanes = 0xffffffffu;

FS_UNTRACED u32 thread_index() { return emulator::running.lane->thread; }
FS_UNTRACED u32 block_threads() { return emulator::running.block_threads; }
FS_UNTRACED u32 block_index() { return emulator::running.block; }
FS_UNTRACED u32 grid_blocks() { return emulator::running.grid_blocks; }
FS_UNTRACED u8* shared_memory() { return emulator::running.shared; }

inline void assume_block_threads(u32 threads) {
  if (block_threads() != threads) emulator::fault("the block has another size than it assumes");
}

inline void sync_warp(u32 line = __builtin_LINE()) {
  emulator::wait_at(emulator::Wait::kSyncWarp, line);
}
inline void sync_block(u32 line = __builtin_LINE()) {
  emulator::wait_at(emulator::Wait::kSyncBlock, line);
}
inline bool block_any(bool vote, u32 line = __builtin_LINE()) {
  return emulator::reduce(emulator::Wait::kBlockAny, vote, line);
}

inline u32 ballot(bool vote, u32 line = __builtin_LINE()) {
  return emulator::reduce(emulator::Wait::kBallot, vote, line);
}

template <class T>
inline T shuffle(T value, u32 lane, u32 line = __builtin_LINE()) {
  return emulator::read_lane(value, lane, line);
}
template <class T>
inline T shuffle_up(T value, u32 distance, u32 line = __builtin_LINE()) {
  const u32 lane = thread_index() % kWarpSize;
  distance %= kWarpSize;
  return emulator::read_lane(value, lane < distance ? lane : lane - distance, line);
}
template <class T>
inline T shuffle_xor(T value, u32 lane_mask, u32 line = __builtin_LINE()) {
  return emulator::read_lane(value, thread_index() ^ lane_mask, line);
}

inline u32 add_lower_lane(u32 value, u32 distance, u32 line = __builtin_LINE()) {
  const u32 lower = shuffle_up(value, distance, line);
  return thread_index() % kWarpSize >= distance ? value + lower : value;
}

inline u32 match_value(u32 value, u32 line = __builtin_LINE()) {
  return emulator::reduce(emulator::Wait::kMatchValue, value, line);
}
inline u32 match_byte(u32 value, u32 line = __builtin_LINE()) {
  return emulator::reduce(emulator::Wait::kMatchByte, value & 0xff, line);
}
inline u32 warp_or(u32 value, u32 line = __builtin_LINE()) {
  return emulator::reduce(emulator::Wait::kWarpOr, value, line);
}
inline u32 warp_max(u32 value, u32 line = __builtin_LINE()) {
  return emulator::reduce(emulator::Wait::kWarpMax, value, line);
}
inline u32 warp_sum(u32 value, u32 line = __builtin_LINE()) {
  return emulator::reduce(emulator::Wait::kWarpSum, value, line);
}

inline int count_ones(u32 bits) { return __builtin_popcount(bits); }
inline int bit_length(u32 bits) { return bits ? 32 - __builtin_clz(bits) : 0; }
inline int bit_length(u64 bits) { return bits ? 64 - __builtin_clzll(bits) : 0; }
inline u32 multiply_high(u32 a, u32 b) { return static_cast<u32>(u64{a} * b >> 32); }
inline u32 multiply_add(u32 a, u32 b, u32 c) { return a * b + c; }
inline u64 multiply_high(u64 a, u64 b) { return static_cast<u64>(__uint128_t{a} * b >> 64); }

template <class T>
[[gnu::always_inline]] inline T atomic_add(T* address, T value) {
  return emulator::change_control_word(address, emulator::Access::kAtomic,
                                       [=](T old) { return old + value; });
}
template <class T>
[[gnu::always_inline]] inline T atomic_or(T* address, T value) {
  return emulator::change_control_word(address, emulator::Access::kAtomic,
                                       [=](T old) { return old | value; });
}
template <class T>
[[gnu::always_inline]] inline T atomic_max(T* address, T value) {
  return emulator::change_control_word(address, emulator::Access::kAtomic,
                                       [=](T old) { return old < value ? value : old; });
}
template <class T>
[[gnu::always_inline]] inline T atomic_exchange(T* address, T value) {
  return emulator::change_control_word(address, emulator::Access::kAtomic,
                                       [=](T) { return value; });
}
template <class T>
[[gnu::always_inline]] inline T atomic_compare_swap(T* address, T expected, T desired) {
  return emulator::change_control_word(address, emulator::Access::kAtomic,
                                       [=](T old) { return old == expected ? desired : old; });
}

template <class T>
[[gnu::always_inline]] inline T load_relaxed(const T* address) {
  static_assert(emulator::kIsAtomicWord<T>);
  const T value = emulator::read_control_word(address, emulator::Access::kRelaxed);
  emulator::after_control_access(address, false);
  return value;
}
template <class T>
[[gnu::always_inline]] inline void store_relaxed(T* address, std::common_type_t<T> value) {
  emulator::change_control_word(address, emulator::Access::kAtomic, [=](T) { return value; });
}

// The emulator's memory is sequentially consistent.
inline void fence_device() { asm volatile("" ::: "memory"); }
[[gnu::always_inline]] inline u32 add_between_fences(u32* address, u32 value) {
  return atomic_add(address, value);
}

template <class T>
T* in_global(T* address) {
  return address;
}

inline void spin_pause(u32 line = __builtin_LINE()) {
  emulator::wait_at(emulator::Wait::kSpin, line);
}

inline void fail(const char* message) { emulator::fault(message); }

}  // namespace fastsort
