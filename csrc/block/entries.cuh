// A key with the index that breaks its ties and a value that rides along. Either may be None.
#pragma once

#include "core/records.cuh"

namespace fastsort {

template <class WordType, class IndexType, class ValueType>
struct Entry {
  using Word = WordType;
  using Index = IndexType;
  using Value = ValueType;
  static constexpr bool kHasIndex = kIsPayload<Index>;
  static constexpr bool kHasValue = kIsPayload<Value>;
  static constexpr int kRegisters = (sizeof(Word) + sizeof(Index) + sizeof(Value)) / 4;

  Word key;
  Index index;
  Value value;

  // No entry with an index sorts after this one, or ties with it.
  static FS_DEVICE Entry last() {
    Entry entry{~Word(0), {}, {}};
    if constexpr (kHasIndex) entry.index = ~0u;
    return entry;
  }

  FS_DEVICE bool precedes(const Entry& other) const {
    if constexpr (kHasIndex) {
      return fastsort::precedes(Record<Word, u32>{key, index}, {other.key, other.index});
    } else {
      return key < other.key;
    }
  }

  static FS_DEVICE Entry choose(bool first, const Entry& a, const Entry& b) {
    return {first ? a.key : b.key, first ? a.index : b.index, first ? a.value : b.value};
  }
};

template <class Word>
using IndexedKey = Entry<Word, u32, None>;

// Entries with an index or a value, in shared or global memory. A wider access is cheaper than two,
// so a 32-bit key shares an element with a 32-bit second field.
template <class Item, bool kMayPack = true>
struct EntryArrays {
  static_assert(!(Item::kHasIndex && Item::kHasValue));
  using Word = typename Item::Word;
  using Field = std::conditional_t<Item::kHasValue, typename Item::Value, typename Item::Index>;
  static constexpr bool kPacked = kMayPack && kPacks<Word, Field>;
  using First = std::conditional_t<kPacked, u64, Word>;
  using Second = std::conditional_t<kPacked, None, Field>;

  First* first;
  Second* second;

  template <class Arena, class Count>
  static FS_HOST_DEVICE EntryArrays take(Arena& arena, Count count) {
    return {arena.template take<First>(count),
            arena.template take<Second>(kIsPayload<Second> ? count : 0)};
  }

  FS_DEVICE EntryArrays from(size_t slot) const {
    return {first + slot, kIsPayload<Second> ? second + slot : second};
  }

  FS_DEVICE Item get(u32 slot) const {
    Item item{};
    if constexpr (kPacked) {
      const Record<u32, u32> both = unpack(first[slot]);
      item.key = both.key;
      field(item) = both.payload;
    } else {
      item.key = first[slot];
      if constexpr (kIsPayload<Field>) field(item) = second[slot];
    }
    return item;
  }

  FS_DEVICE void put(u32 slot, Item item) const {
    if constexpr (kPacked) {
      first[slot] = pack({item.key, field(item)});
    } else {
      first[slot] = item.key;
      if constexpr (kIsPayload<Field>) second[slot] = field(item);
    }
  }

 private:
  static FS_DEVICE Field& field(Item& item) {
    if constexpr (Item::kHasValue) {
      return item.value;
    } else {
      return item.index;
    }
  }
};

// A thread's part of the slots [first, end), for writing them out. With `first` below 32 and slot
// 0 at the start of a sector, warps write whole sectors, and L2 need not fetch the rest of any.
template <int N>
struct OutputStripe : Stripe<N> {
  bool holds_first_item;

  FS_DEVICE OutputStripe(u32 first, u32 end)
      : Stripe<N>(end), holds_first_item(this->first >= first) {}

  FS_DEVICE bool holds(int item) const {
    return Stripe<N>::holds(item) && (item > 0 || holds_first_item);
  }

  // Writes value_of(item) to each slot of an array.
  template <class Stored, class ValueOf>
  FS_DEVICE void store(Stored* array, ValueOf value_of) const {
    Stored values[N];
    FS_UNROLL
    for (int i = 0; i < N; ++i) values[i] = Stored(value_of(i));
    Stored* own = array + this->first;
    FS_UNROLL
    for (int i = 0; i < N; ++i) {
      if (holds(i)) own[i * kWarpSize] = values[i];
    }
  }
};

}  // namespace fastsort
