// Decoupled look-back: each tile learns how many keys of a digit go before its own.
#pragma once

#include "core/common.cuh"

namespace fastsort {

// Counters in global memory that are 64 bits wide only where a row needs it.
struct Counters {
  void* words;
  bool wide;

  template <class Body>
  FS_DEVICE auto with_words(Body body) const {
    return wide ? body(static_cast<u64*>(words)) : body(static_cast<u32*>(words));
  }
  FS_DEVICE void add(i64 index, u32 count) const {
    with_words([&](auto* array) {
      atomic_add(array + index, std::remove_pointer_t<decltype(array)>(count));
    });
  }
  FS_DEVICE u64 get(i64 index) const {
    return with_words([&](auto* array) { return u64(load_relaxed(array + index)); });
  }
};

// One word for each tile and digit: a two-bit state above a count. The states rotate from pass to
// pass, so that one pass's prefix reads as "not ready" in the next. The words are zeroed once.
class LookBack {
 public:
  FS_DEVICE LookBack(Counters words, u32 pass, u32 tile, u32 digit)
      : words_(words), index_(i64(tile) * kRadix + digit), pass_(pass) {}

  static FS_DEVICE void clear(Counters words, u32 tiles) {
    const i64 count = i64(tiles) * kRadix / (words.wide ? 1 : 2);
    for (i64 i = grid_thread_index(); i < count; i += grid_threads()) {
      store_relaxed(static_cast<u64*>(words.words) + i, u64(0));
    }
  }

  // The tile's own keys.
  FS_DEVICE void publish_aggregate(u32 keys) const { publish(aggregate_state(), keys); }
  // Where the digit goes on after this tile.
  FS_DEVICE void publish_inclusive_prefix(u64 end) const { publish(prefix_state(), end); }

  // Where the digit begins for this tile. The row's first tile, `earlier` back, publishes no
  // aggregate.
  FS_DEVICE u64 wait_for_exclusive_prefix(u32 earlier) const {
    return words_.with_words([&](auto* array) { return u64(walk_back(array + index_, earlier)); });
  }

 private:
  // Dozens of tiles start within one trip to L2, so a walk of single loads would take many trips.
  static constexpr u32 kWindow = 8;

  template <class Word>
  static constexpr int kCountBits = 8 * sizeof(Word) - 2;

  template <class Word>
  static FS_DEVICE u32 state_of(Word word) {
    return u32(word >> kCountBits<Word>);
  }

  FS_DEVICE u32 aggregate_state() const { return (2 * pass_ + 1) % 4; }
  FS_DEVICE u32 prefix_state() const { return (2 * pass_ + 2) % 4; }

  template <class Word>
  FS_DEVICE bool is_ready(Word word) const {
    return state_of(word) == aggregate_state() || state_of(word) == prefix_state();
  }

  FS_DEVICE void publish(u32 state, u64 count) const {
    words_.with_words([&](auto* array) {
      using Word = std::remove_pointer_t<decltype(array)>;
      store_relaxed(array + index_, Word(Word(state) << kCountBits<Word> | count));
    });
  }

  template <class Word>
  FS_DEVICE Word walk_back(const Word* word, u32 earlier) const {
    Word sum = 0;
    while (true) {
      Word window[kWindow];
      FS_UNROLL
      for (u32 i = 0; i < kWindow; ++i) {
        window[i] = i < earlier ? load_relaxed(word - (i + 1) * kRadix) : 0;
      }
      u32 passed = 0;
      FS_UNROLL
      for (const Word loaded : window) {
        if (!is_ready(loaded)) break;
        sum += loaded & ((Word(1) << kCountBits<Word>)-1);
        if (state_of(loaded) == prefix_state()) return sum;
        ++passed;
      }
      word -= passed * kRadix;
      earlier -= passed;
      // Waiting polls one word alone, to leave L2 to the keys.
      if (passed == 0) {
        while (!is_ready(load_relaxed(word - kRadix))) spin_pause();
      }
    }
  }

  Counters words_;
  i64 index_;
  u32 pass_;
};

}  // namespace fastsort
