// What the kernels that sift a row have in common.
#pragma once

#include "block/entries.cuh"
#include "core/keys.cuh"
#include "core/sort_job.cuh"
#include "core/strata.cuh"

namespace fastsort::selection {

// For a block's sorter, which may lie over the entries. Ends with a barrier.
template <class Item, int N>
FS_DEVICE void load_entries(Item (&items)[N], EntryArrays<Item> entries, u32 length) {
  const Stripe<N> stripe(length);
  stripe.for_all([&](int i) { items[i] = entries.get(min(stripe.position(i), length - 1)); });
  sync_block();
}

struct Job {
  Gate gate;
  KeyType key;
  SelectPlan plan;
  Wanted wanted;
  Strata strata;
  Divisor parts;
  EqualRows rows;
  Records source;
  Records sink;

  explicit Job(const SortJob& sort)
      : gate(sort.gate),
        key(sort.plan.key),
        plan(sort.plan.select),
        wanted(sort.wanted),
        strata{Divisor::of(u32(divide_up(sort.rows.length, i64(max(plan.samples, 1u)))))},
        parts(Divisor::of(max(plan.parts, 1u))),
        rows(sort.rows),
        source(sort.source),
        sink(sort.sink) {}

  template <class Word>
  FS_DEVICE Word bits_at(const Row& row, u32 position) const {
    return load_integer<Word>(source.keys, sizeof(Word) == 8 ? 8 : key.bytes,
                              row.source + position * rows.source.step);
  }

  FS_DEVICE u32 samples(const Row& row) const { return strata.size.ceiling(u32(row.length)); }

  // Numbers past the end repeat the last sample.
  template <class Word, int N, class NumberOf>
  FS_DEVICE void load_samples(IndexedKey<Word> (&items)[N], const Row& row,
                              NumberOf number_of) const {
    Word keys[N];
    FS_UNROLL
    for (int i = 0; i < N; ++i) {
      items[i].index =
          min(strata.position(min(number_of(i), samples(row) - 1)), u32(row.length) - 1);
    }
    with_key_width<Word>(key.bytes, [&](auto type) {
      const auto* array = static_cast<const decltype(type)*>(source.keys) + row.source;
      FS_UNROLL
      for (int i = 0; i < N; ++i) keys[i] = array[items[i].index * rows.source.step];
    });
    KeyOrder<Word>(key).apply(keys);
    FS_UNROLL
    for (int i = 0; i < N; ++i) items[i].key = keys[i];
  }

  // For a block's sorter.
  template <class Word, int N>
  FS_DEVICE void load_sample(IndexedKey<Word> (&items)[N], const Row& row) const {
    const Stripe<N> stripe(samples(row));
    if (stripe.warp_keys > 0) load_samples(items, row, [&](int i) { return stripe.position(i); });
  }

  // Writes an entry of the row to a column of the outputs.
  template <class Word>
  FS_DEVICE void write(const Row& row, u32 column, IndexedKey<Word> entry) const {
    const i64 at = row.sink + column * rows.sink.step;
    if (sink.keys) {
      const Word bits = KeyOrder<Word>(key).input_bits(
          entry.key, [&] { return bits_at<Word>(row, entry.index); });
      store_integer(sink.keys, sizeof(Word) == 8 ? 8 : key.bytes, at, bits);
    }
    if (sink.payloads) {
      const u64 payload =
          source.payloads ? load_integer<u64>(source.payloads, source.payload_bytes, entry.index)
                          : entry.index;
      store_integer(sink.payloads, sink.payload_bytes, at, payload);
    }
  }
};

}  // namespace fastsort::selection
