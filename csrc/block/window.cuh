// Batcher's odd-even networks, on any number of entries in one thread's registers.
#pragma once

#include "block/entries.cuh"

namespace fastsort {

template <class Item>
FS_DEVICE void order_pair(Item& lower, Item& upper) {
  const Item first = lower;
  const bool swaps = upper.precedes(first);
  lower = Item::choose(swaps, upper, first);
  upper = Item::choose(swaps, first, upper);
}

// Merges the sorted runs [Begin, Middle) and [Middle, End). The network is that of two runs of a
// power of two, less the comparisons with the infinities that would fill them at the outer ends.
template <int Begin, int Middle, int End, class Item, int N>
FS_DEVICE void merge_in_registers(Item (&items)[N]) {
  constexpr int kLonger = max(Middle - Begin, End - Middle);
  constexpr int kStages =
      1 + (kLonger > 1) + (kLonger > 2) + (kLonger > 4) + (kLonger > 8) + (kLonger > 16);
  constexpr int kHalf = 1 << (kStages - 1);
  static_assert(kLonger <= kHalf);
  FS_UNROLL
  for (int stage = 0; stage < kStages; ++stage) {
    const int distance = kHalf >> stage;
    FS_UNROLL
    for (int i = Begin; i < End; ++i) {
      const bool is_lower = bool((i - Middle + kHalf) & distance) == (stage > 0);
      if (is_lower && i + distance < End) order_pair(items[i], items[i + distance]);
    }
  }
}

template <int Begin, int End, class Item, int N>
FS_DEVICE void sort_in_registers(Item (&items)[N]) {
  if constexpr (End - Begin > 1) {
    constexpr int kMiddle = (Begin + End) / 2;
    sort_in_registers<Begin, kMiddle>(items);
    sort_in_registers<kMiddle, End>(items);
    merge_in_registers<Begin, kMiddle, End>(items);
  }
}

}  // namespace fastsort
