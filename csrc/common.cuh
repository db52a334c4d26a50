// Small helpers that every kernel uses.
#pragma once

#include <type_traits>

#include "hardware.cuh"

namespace fastsort {

constexpr int kDigitBits = 8;
constexpr u32 kRadix = 1 << kDigitBits;
constexpr u32 kMaxThreads = 1024;

// The register that holds a stored integer.
template <class Stored>
using WordFor = std::conditional_t<sizeof(Stored) == 8, u64, u32>;

template <class T>
FS_HOST_DEVICE T* as(Address address) {
  return reinterpret_cast<T*>(address);
}

template <class T>
FS_HOST_DEVICE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}
template <class T>
FS_HOST_DEVICE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}
template <class T>
FS_HOST_DEVICE constexpr T divide_up(T count, T size) {
  return (count + size - 1) / size;
}

// The place of the lowest bit that is set.
template <class Word>
FS_DEVICE int lowest_bit(Word bits) {
  return bit_length(Word(bits & (Word(0) - bits))) - 1;
}

FS_DEVICE u32 lane_index() { return thread_index() % kWarpSize; }
FS_DEVICE u32 warp_index() { return thread_index() / kWarpSize; }
FS_DEVICE u32 block_warps() { return block_threads() / kWarpSize; }
FS_DEVICE u32 lower_lanes() { return (1u << lane_index()) - 1; }
FS_DEVICE i64 grid_thread_index() { return i64(block_index()) * block_threads() + thread_index(); }
FS_DEVICE i64 grid_threads() { return i64(grid_blocks()) * block_threads(); }

// The lane below's `value`; for lane 0, the last lane's `earlier_value`.
template <class T>
FS_DEVICE T shuffle_previous(T value, T earlier_value) {
  const u32 lane = lane_index();
  return shuffle(lane == kWarpSize - 1 ? earlier_value : value, (lane + kWarpSize - 1) % kWarpSize);
}

template <class T>
FS_DEVICE void fill_in_block(T* array, u32 count, T value) {
  for (u32 i = thread_index(); i < count; i += block_threads()) array[i] = value;
}

// A length that the host knows, unless an earlier kernel has left a smaller one.
FS_DEVICE i64 shortened(i64 length, const u32* on_device) {
  return on_device ? i64(load_relaxed(on_device)) : length;
}

// Calls `body` with a value of the unsigned type that is `bytes` wide and no wider than Word.
template <class Word, class Body>
FS_DEVICE void with_width(int bytes, Body body) {
  if constexpr (sizeof(Word) == 8) {
    if (bytes == 8) return body(u64{});
  }
  if (bytes == 4) return body(u32{});
  if (bytes == 2) return body(u16{});
  body(u8{});
}

// The same for keys, which are held in a u64 only if they fill it.
template <class Word, class Body>
FS_DEVICE void with_key_width(int bytes, Body body) {
  if constexpr (sizeof(Word) == 8) {
    body(u64{});
  } else {
    with_width<u32>(bytes, body);
  }
}

template <class Word>
FS_DEVICE Word load_integer(const void* array, int bytes, i64 index) {
  Word value = 0;
  with_width<Word>(bytes,
                   [&](auto type) { value = static_cast<const decltype(type)*>(array)[index]; });
  return value;
}

template <class Word>
FS_DEVICE void store_integer(void* array, int bytes, i64 index, Word value) {
  with_width<Word>(bytes, [&](auto type) {
    using Stored = decltype(type);
    static_cast<Stored*>(array)[index] = Stored(value);
  });
}

// A kernel's shared memory is a struct of pointers whose constructor takes each array from an
// arena. The host runs the same constructor over SharedSizer, so size and layout cannot disagree.
struct SharedSizer {
  u32 used = 0;

  template <class T>
  FS_HOST_DEVICE T* take(u32 count) {
    used += (count * u32(sizeof(T)) + 15) & ~15u;
    return nullptr;
  }
};

struct SharedArena {
  u8* base;
  SharedSizer sizer{};

  template <class T>
  FS_HOST_DEVICE T* take(u32 count) {
    T* array = reinterpret_cast<T*>(base + sizer.used);
    sizer.take<T>(count);
    return array;
  }
};

template <class Shared, class... Sizes>
u32 shared_bytes(Sizes... sizes) {
  SharedSizer sizer;
  [[maybe_unused]] const Shared layout(sizer, sizes...);
  return sizer.used;
}

template <class Shared, class... Sizes>
FS_DEVICE Shared carve_shared(Sizes... sizes) {
  SharedArena arena{shared_memory()};
  return Shared(arena, sizes...);
}

}  // namespace fastsort
