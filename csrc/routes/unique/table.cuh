// A table that counts integer keys of a narrow range, in place of a sort.
//
// The table is a window of the order, centred on the first key, so one read both counts the keys
// and finds out whether they fit. Keys of a wide range end the attempt at their first tile.
#pragma once

#include "core/keys.cuh"
#include "core/records.cuh"
#include "routes/unique/api.h"

namespace fastsort {

template <class Word>
FS_DEVICE Word key_at(const Column& column, i64 position) {
  return load_integer<Word>(as<const void>(column.keys), column.key.bytes, position * column.step);
}

// Loads a column's keys from position `begin` on.
template <class Word, int N>
FS_DEVICE void load_column(Word (&keys)[N], const Column& column, i64 begin, Stripe<N> stripe) {
  with_key_width<Word>(column.key.bytes, [&](auto type) {
    load_stripe<decltype(type)>(keys, as<const void>(column.keys), begin * column.step, column.step,
                                stripe);
    if constexpr (sizeof(type) == 1) KeyOrder<Word>(column.key, 1).normalize(keys);
  });
}

struct Tally {
  Column column;
  i64 length;
  u32 entries;  // 0: there is no tally.
  u32* overflowed;
  u64* counts;                    // Later, each key's rank among the distinct ones.
  u64* inverted_first_positions;  // Optional. Inverted, so that zero means none.

  // Once it has been filled.
  FS_DEVICE bool holds() const { return entries && !*overflowed; }

  // The ordered word of entry 0.
  template <class Word>
  FS_DEVICE Word lowest() const {
    const KeyOrder<Word> order(column.key);
    const Word first = order.of(key_at<Word>(column, 0));
    const Word greatest = order.sign + (order.sign - 1);
    return min(first - min(first, Word(entries / 2)), greatest - Word(entries - 1));
  }

  // Loads a tile of keys as their entries, which may lie past the table.
  template <class Word, int N>
  FS_DEVICE void load_entries(Word (&keys)[N], i64 begin, Stripe<N> stripe, Word lowest) const {
    load_column(keys, column, begin, stripe);
    FS_UNROLL
    for (Word& key : keys) key = (key ^ Word(column.key.flip)) - lowest;
  }
};

}  // namespace fastsort
