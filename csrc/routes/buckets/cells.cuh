// A monotone map from (key, tie) to cells, which keeps most splitters in cells of their own.
//
// An entry's cell is that of its key plus that of its tie.
#pragma once

#include "core/common.cuh"

namespace fastsort::buckets {

// The multiplier that spreads 0 to `greatest` over `cells`, or gives each its own cell.
FS_DEVICE u32 spread_over(u32 cells, u32 greatest) {
  return u32(min((u64(cells) << 32) / (u64(greatest) + 1), u64(~0u)));
}

// Cuts the range of the splitters into equal cells, less the widest gap between two of them. That
// gap is most of the range for floats of both signs, far clusters and sentinels.
struct KeyCells {
  u64 low;
  u64 high;
  u32 shift;  // Brings the range of 64-bit keys within 32 bits.
  u32 gap_begin;
  u32 gap_end;
  u32 multiplier;

  template <class Word>
  FS_DEVICE u32 offset(Word key) const {
    const Word within = min(max(key, Word(low)), Word(high)) - Word(low);
    return u32(sizeof(Word) == 8 ? within >> shift : within);
  }
  FS_DEVICE u32 without_gap(u32 offset) const {
    return min(offset, gap_begin) + max(offset, gap_end) - gap_end;
  }
  template <class Word>
  FS_DEVICE u32 cell(Word key) const {
    return multiply_high(without_gap(offset(key)), multiplier);
  }
};

// More cells for the copies of one frequent key, such as the zeros of sparse data.
struct TieCells {
  u64 key;
  u32 cells;  // 0 if no key is frequent.
  u32 low;
  u32 high;
  u32 multiplier;

  template <class Word>
  FS_DEVICE u32 cell(Word own, u32 tie) const {
    const u32 among_copies = multiply_high(min(max(tie, low), high) - low, multiplier);
    return own == Word(key) ? among_copies : own < Word(key) ? 0 : cells;
  }
};

}  // namespace fastsort::buckets
