// Raw bits -> ordered words, with integer instructions alone.
#pragma once

#include "core/common.cuh"
#include "core/plan.h"

namespace fastsort {

// Keys sort as their ordered words do. The map is many-to-one: zeros tie, and so do NaNs.
//
// A bool goes through the map of a float whose sign bit lies above the byte and whose infinity is
// 1. Larger bytes are then its NaNs, which all get the word of 1. So no loop has a case for bools.
template <class Word>
struct KeyOrder {
  bool is_bool;
  Word sign;
  Word infinity;
  Word flip;

  FS_DEVICE explicit KeyOrder(const KeyType& type, int bytes)
      : is_bool(bytes == 1 && type.infinity),
        sign(Word(1) << (8 * bytes - 1 + is_bool)),
        infinity(Word(type.infinity)),
        flip(Word(type.flip) | (is_bool ? sign : 0)) {}
  FS_DEVICE explicit KeyOrder(const KeyType& type)
      : KeyOrder(type, sizeof(Word) == 8 ? 8 : type.bytes) {}

  FS_DEVICE bool is_float() const { return infinity != 0; }
  FS_DEVICE Word of_integer(Word bits) const { return bits ^ flip; }
  FS_DEVICE Word of_float(Word bits) const {
    const Word positive = bits | sign;
    const Word signed_word = bits & sign ? 2 * sign - bits : positive;
    return (positive > (sign | infinity) ? nan_word() : signed_word) ^ flip;
  }
  FS_DEVICE Word of(Word bits) const { return is_float() ? of_float(bits) : of_integer(bits); }

  // Calls `body` with the map, so that a loop inside it tests the kind of key only once.
  // `Key` is the stored type, where the caller knows it.
  template <class Key = Word, class Body>
  FS_DEVICE void with_map(Body body) const {
    if constexpr (sizeof(Key) == 1) {
      const Word greatest = is_bool ? 1 : 0xff;
      body([=, low_flip = flip & 0xff](Word bits) { return min(bits, greatest) ^ low_flip; });
    } else if (is_float()) {
      body([this](Word bits) { return of_float(bits); });
    } else {
      body([this](Word bits) { return of_integer(bits); });
    }
  }

  template <class Key = Word, int N>
  FS_DEVICE void apply(Word (&keys)[N]) const {
    if constexpr (sizeof(Word) == 4 && sizeof(Key) > 1) {
      if (is_float()) return apply_to_floats(keys);
    }
    with_map<Key>([&](auto ordered) {
      FS_UNROLL
      for (int i = 0; i < N; ++i) keys[i] = ordered(keys[i]);
    });
  }

  FS_DEVICE bool is_nan(Word ordered) const {
    return is_float() && (ordered ^ flip) == nan_word() + is_bool;  // No bool has that word.
  }

  // For ordered words that ascend.
  template <class WordAt>
  FS_DEVICE u32 nans_in_sorted(u32 length, WordAt word_at) const {
    if (!is_nan(word_at(length - 1))) return 0;
    u32 nans = 1;
    for (u32 step = 1u << bit_length(length); step /= 2;) {
      if (nans + step <= length && is_nan(word_at(length - nans - step))) nans += step;
    }
    return nans;
  }

  // Whether `bits_of` gives these bits back. Only -0.0 and NaNs may not come back.
  FS_DEVICE bool survives(Word bits) const {
    return !is_float() || (bits != sign && (bits & (sign - 1)) <= infinity);
  }
  // Whether keys with different bits have this word.
  FS_DEVICE bool is_ambiguous(Word ordered) const {
    return is_nan(ordered) || (ordered ^ flip) == sign;
  }
  FS_DEVICE Word bits_of(Word ordered) const {
    const Word word = ordered ^ flip;
    const Word zero = is_float() ? sign : 0;
    return word < zero ? 2 * zero - word : word - zero;
  }
  // Zeros and NaNs come from the input again.
  template <class Reread>
  FS_DEVICE Word input_bits(Word ordered, Reread reread) const {
    return is_float() && is_ambiguous(ordered) ? reread() : bits_of(ordered);
  }

  // Sorted values hold each True as 1, as torch's do.
  template <int N>
  FS_DEVICE void normalize(Word (&keys)[N]) const {
    if (!is_bool) return;
    FS_UNROLL
    for (Word& key : keys) key = key != 0;
  }

  // The bits of a key that no other sorts after.
  FS_DEVICE Word last_key() const {
    if (!is_float()) return (sign + (sign - 1)) ^ flip;
    if (is_bool) return ~flip & 1;
    return flip ? sign | infinity : sign - 1;
  }

 private:
  // Multiplications have a pipe of their own. This leaves the integer one, which bounds most
  // kernels, under half of `of_float`'s work.
  template <int N>
  FS_DEVICE void apply_to_floats(u32 (&keys)[N]) const {
    const u32 direction = flip & 1 ? ~0u : 1;
    const u32 zero = sign ^ flip;
    const int sign_place = bit_length(sign) - 1;
    u32 greatest = 0;
    FS_UNROLL
    for (u32& key : keys) {
      const u32 magnitude = key & (sign - 1);
      greatest = max(greatest, magnitude);
      key = multiply_add(magnitude, multiply_add(key >> sign_place, 0 - 2 * direction, direction),
                         zero);
    }
    if (greatest <= infinity) return;
    FS_UNROLL
    for (u32& key : keys) {
      if (key - zero + infinity > 2 * infinity) key = nan_word() ^ flip;
    }
  }

  // That of the quiet NaN: its low digits are zero, so it does not make them vary.
  FS_DEVICE Word nan_word() const { return sign | infinity | infinity >> 1; }
};

}  // namespace fastsort
