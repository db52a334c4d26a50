// A stretch of the order by (key, index), and its division into bins.
#pragma once

#include "block/entries.cuh"
#include "block/scan.cuh"

namespace fastsort::selection {

// Both ends are included.
template <class Word>
struct Window {
  using Item = IndexedKey<Word>;

  Item low;
  Item high;

  static FS_DEVICE Window of_keys(Word low, Word high, u32 length) {
    return {{low, 0, {}}, {high, length - 1, {}}};
  }
  static FS_DEVICE Window whole(u32 length) { return of_keys(0, ~Word(0), length); }
};

// Equal bins of keys, or of indices once a window holds a single key.
template <class Word>
class WindowBins {
  using Item = IndexedKey<Word>;

 public:
  FS_DEVICE WindowBins(const Window<Word>& window, int bin_bits)
      : window_(window),
        by_index_(window.low.key == window.high.key),
        shift_(max(bit_length(offset(window.high)) - bin_bits, 0)) {}

  FS_DEVICE u32 bin(const Item& item) const { return u32(offset(item) >> shift_); }

  // `keys` is the range of those in the window: with it, repeats need no round for each digit.
  FS_DEVICE Window<Word> window_of(u32 bin, Range<Word> keys, u32 length) const {
    const Item low = window_.low;
    const Item high = window_.high;
    const Word first = Word(bin) << shift_;
    const Word last = min(Word(first + ((Word(1) << shift_) - 1)), offset(high));
    if (by_index_) {
      return {{low.key, low.index + u32(first), {}}, {low.key, low.index + u32(last), {}}};
    }
    auto part = Window<Word>::of_keys(max(Word(low.key + first), keys.low),
                                      min(Word(low.key + last), keys.high), length);
    if (part.low.key == low.key) part.low = low;
    if (part.high.key == high.key) part.high = high;
    return part;
  }

 private:
  FS_DEVICE Word offset(const Item& item) const {
    return by_index_ ? item.index - window_.low.index : item.key - window_.low.key;
  }

  const Window<Word> window_;
  const bool by_index_;
  const int shift_;
};

}  // namespace fastsort::selection
