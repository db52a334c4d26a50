// Keys with their payloads: in global memory, in registers and in shared memory.
#pragma once

#include "core/common.cuh"

namespace fastsort {

// Arrays that a kernel reads or writes. A source without payloads gives each key's position; a
// sink leaves out whichever array is null.
struct Records {
  void* keys;
  void* payloads;
  int payload_bytes;
  bool packed;  // `keys` holds u64 words: a 32-bit key above its 32-bit payload.
};

// The payload of a sort that moves keys alone.
struct None {};

template <class Payload>
constexpr bool kIsPayload = !std::is_same_v<Payload, None>;

template <class Key, class Payload>
constexpr bool kPacks = std::is_same_v<Key, u32> && std::is_same_v<Payload, u32>;

template <class Word, class Payload>
struct Record {
  Word key;
  Payload payload;
};

FS_DEVICE u64 pack(Record<u32, u32> record) { return u64(record.key) << 32 | record.payload; }
FS_DEVICE Record<u32, u32> unpack(u64 word) { return {u32(word >> 32), u32(word)}; }

FS_DEVICE bool precedes(Record<u32, u32> a, Record<u32, u32> b) { return pack(a) < pack(b); }
FS_DEVICE bool precedes(Record<u64, u32> a, Record<u64, u32> b) {
  return (a.key < b.key) | ((a.key == b.key) & (a.payload < b.payload));
}

// Records in shared memory: one word each where they pack, or else two arrays.
template <class Key, class Payload, bool kPacked = kPacks<Key, Payload>>
struct RecordArray {
  using Element = Record<WordFor<Key>, Payload>;
  std::conditional_t<kPacked, u64, Key>* keys;
  Payload* payloads = nullptr;

  template <class Arena>
  FS_HOST_DEVICE RecordArray(Arena& arena, u32 count)
      : keys(arena.template take<std::remove_pointer_t<decltype(keys)>>(count)) {
    if constexpr (kIsPayload<Payload> && !kPacked) {
      payloads = arena.template take<Payload>(count);
    }
  }

  FS_DEVICE void put(u32 slot, Element record) const {
    if constexpr (kPacked) {
      keys[slot] = pack(record);
    } else {
      keys[slot] = Key(record.key);
      if constexpr (kIsPayload<Payload>) payloads[slot] = record.payload;
    }
  }

  FS_DEVICE Element get(u32 slot) const {
    if constexpr (kPacked) {
      return unpack(keys[slot]);
    } else if constexpr (kIsPayload<Payload>) {
      return {keys[slot], payloads[slot]};
    } else {
      return {keys[slot], {}};
    }
  }
};

// A thread's part of a tile. Each warp has one stretch, which its lanes read 32 keys at a time.
template <int N>
struct Stripe {
  static constexpr u32 kWarpKeys = N * kWarpSize;

  u32 first;
  int warp_keys;  // Not positive if the warp has none.

  FS_DEVICE explicit Stripe(u32 tile_keys, u32 warp = warp_index())
      : first(warp * kWarpKeys + lane_index()),
        warp_keys(min(int(tile_keys - warp * kWarpKeys), int(kWarpKeys))) {}

  FS_DEVICE u32 position(int item) const { return first + item * kWarpSize; }
  FS_DEVICE bool is_full() const { return warp_keys == kWarpKeys; }
  FS_DEVICE bool holds(int item) const { return item * kWarpSize < warp_keys - int(lane_index()); }
  // A bit for each, in a warp that has any.
  FS_DEVICE u32 held_items() const {
    return u32((u64(1) << (warp_keys + kWarpSize - 1 - lane_index()) / kWarpSize) - 1);
  }

  // Visits all items of a warp that has any, past the end too.
  template <class Body>
  FS_DEVICE void for_all(Body body) const {
    if (warp_keys <= 0) return;
    FS_UNROLL
    for (int i = 0; i < N; ++i) body(i);
  }

  // Visits the items past the end, of a warp that has any before it.
  template <class Body>
  FS_DEVICE void for_spare(Body body) const {
    if (is_full()) return;
    for_all([&](int i) {
      if (!holds(i)) body(i);
    });
  }

  // Full warps get straight-line code, in which the items' latencies overlap.
  template <class Body>
  FS_DEVICE void for_each(Body body) const {
    if (is_full()) {
      FS_UNROLL
      for (int i = 0; i < N; ++i) body(i);
    } else if (warp_keys > 0) {
      FS_UNROLL
      for (int i = 0; i < N; ++i) {
        if (holds(i)) body(i);
      }
    }
  }
};

// Loads the tile that starts at `array[begin]`. Items past its end become 0.
template <class Stored, class Word, int N>
FS_DEVICE void load_stripe(Word (&items)[N], const void* array, i64 begin, i64 step,
                           Stripe<N> stripe) {
  const Stored* own = in_global(static_cast<const Stored*>(array)) + (begin + stripe.first * step);
  if (step == 1 && stripe.is_full()) {
    FS_UNROLL
    for (int i = 0; i < N; ++i) items[i] = own[i * kWarpSize];
  } else {
    FS_UNROLL
    for (int i = 0; i < N; ++i, own += kWarpSize * step) items[i] = stripe.holds(i) ? *own : 0;
  }
}

template <class Word, int N>
FS_DEVICE void load_key_stripe(Word (&keys)[N], const void* array, int bytes, i64 begin, i64 step,
                               Stripe<N> stripe) {
  with_key_width<Word>(
      bytes, [&](auto type) { load_stripe<decltype(type)>(keys, array, begin, step, stripe); });
}

// Loads a tile of a permutation, which is the identity if `order` is null.
template <int N>
FS_DEVICE void load_positions(i64 (&positions)[N], const void* order, int bytes, i64 begin,
                              Stripe<N> stripe) {
  if (!order) {
    FS_UNROLL
    for (int i = 0; i < N; ++i) positions[i] = begin + stripe.position(i);
  } else if (bytes == 8) {
    load_stripe<i64>(positions, order, begin, 1, stripe);
  } else {
    load_stripe<u32>(positions, order, begin, 1, stripe);
  }
}

}  // namespace fastsort
