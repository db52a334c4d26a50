// Small helpers that every kernel uses.
#pragma once

#include <type_traits>

#include "core/hardware.cuh"
#include "tuning.cuh"

namespace fastsort {

constexpr int kDigitBits = 8;
constexpr u32 kRadix = 1 << kDigitBits;

// The register that holds a stored integer.
template <class Stored>
using WordFor = std::conditional_t<sizeof(Stored) == 8, u64, u32>;

// One 16-byte access.
struct alignas(16) Quad {
  u32 words[4];
};

template <class T>
FS_HOST_DEVICE T* as(Address address) {
  return reinterpret_cast<T*>(address);
}

// These hide CUDA's own, which would accept operands of different signedness.
template <class T>
FS_HOST_DEVICE constexpr T min(T a, T b) {
  return b < a ? b : a;
}
template <class T>
FS_HOST_DEVICE constexpr T max(T a, T b) {
  return a < b ? b : a;
}
template <class T>
FS_HOST_DEVICE constexpr T divide_up(T count, T size) {
  return (count + size - 1) / size;
}

// Divides numbers below 2^31 by a multiplication.
struct Divisor {
  u32 value;
  u32 multiplier;
  u32 shift;

  static Divisor of(u32 value) {
    u32 shift = 0;
    while (u64(1) << shift < value) ++shift;
    return {value, u32(divide_up(u64(1) << (31 + shift), u64(value))), shift};
  }

  FS_DEVICE u32 floor(u32 number) const { return multiply_high(2 * number, multiplier) >> shift; }
  FS_DEVICE u64 in_256ths(u32 number) const { return u64(number) * multiplier >> (23 + shift); }
  FS_DEVICE u32 ceiling(u32 number) const { return floor(number + value - 1); }
};

// The number of the lowest bit that is set.
template <class Word>
FS_DEVICE int lowest_bit(Word bits) {
  return bit_length(Word(bits & (Word(0) - bits))) - 1;
}

// Spreads consecutive numbers evenly over 32 bits.
FS_DEVICE u32 spread(u32 number) { return number * 0x9e3779b9; }

// The same, with no pattern left.
FS_DEVICE u32 scramble(u32 number) {
  const u32 mixed = spread(number);
  return spread(mixed ^ mixed >> 16);
}

// Bit i is `holds(i)`.
template <int N, class Holds>
FS_DEVICE u32 bits_where(Holds holds) {
  u32 bits = 0;
  FS_UNROLL
  for (int i = 0; i < N; ++i) bits |= u32(holds(i)) << i;
  return bits;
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

template <class T>
FS_DEVICE void fill_in_grid(T* array, u32 count, T value) {
  for (u32 i = u32(grid_thread_index()); i < count; i += u32(grid_threads())) array[i] = value;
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
// arena. The host runs the same constructor with no memory, so size and layout cannot disagree.
template <class Base>
class SharedArena {
 public:
  FS_HOST_DEVICE explicit SharedArena(Base base) : base_(base) {}

  template <class T>
  FS_HOST_DEVICE T* take(u32 count) {
    T* array = reinterpret_cast<T*>(base_ + next_);
    next_ += (count * u32(sizeof(T)) + 15) & ~15u;
    size_ = max(size_, next_);
    return array;
  }

  // What is taken after `rewind` lies over what was taken since `overlay`.
  FS_HOST_DEVICE SharedArena& overlay() { return mark_ = next_, *this; }
  FS_HOST_DEVICE SharedArena& rewind() { return next_ = mark_, *this; }

  u32 size() const { return size_; }

 private:
  Base base_;
  u32 next_ = 0;
  u32 mark_ = 0;
  u32 size_ = 0;
};

template <class Shared, class... Sizes>
u32 shared_bytes(Sizes... sizes) {
  SharedArena<Address> arena(0);
  [[maybe_unused]] const Shared layout(arena, sizes...);
  return arena.size();
}

template <class Shared, class... Sizes>
FS_DEVICE Shared carve_shared(Sizes... sizes) {
  SharedArena<u8*> arena(shared_memory());
  return Shared(arena, sizes...);
}

}  // namespace fastsort
