// Sorts 16-bit keys with their indices, moving 20 bytes a key where onesweep moves 26.
//
// The first pass sorts each tile by the low digit and leaves it in place, so an entry needs only
// its position in the tile and fits one word. The second reads the tiles' runs in the order of
// their digits, and is a onesweep pass over the high digit. Rows have fewer than 2^30 keys.
#pragma once

#include "block/lookback.cuh"
#include "block/rank.cuh"
#include "core/keys.cuh"
#include "core/sort_job.cuh"

namespace fastsort::two_pass {

using TileStripe = Stripe<kTwoPassItems>;

// An ordered key, its sign bit, which tells the zeros apart, and a position in a tile.
struct Entry {
  static constexpr u32 kSign = 1 << 15;
  static_assert(kTwoPassTile <= kSign && !(kTwoPassTile & (kTwoPassTile - 1)));

  u32 word;

  static FS_DEVICE Entry of(u32 key, u32 bits, u32 position) {
    return {multiply_add(key, 1 << 16, position) | (bits & kSign)};
  }
  FS_DEVICE u32 key() const { return word >> 16; }
  FS_DEVICE u32 low_digit() const { return u8(key()); }
  FS_DEVICE u32 high_digit() const { return key() >> kDigitBits; }
  FS_DEVICE u32 sign() const { return word & kSign; }
  FS_DEVICE u32 position() const { return word % kTwoPassTile; }
  FS_DEVICE Entry moved_to(u32 position) const { return {(word & (0 - kTwoPassTile)) | position}; }
};

// Runs that hold keys, and those keys. One word adds both.
struct Totals {
  u64 both;

  static FS_DEVICE Totals of_run(u32 keys) { return {u64(keys != 0) << 32 | keys}; }
  FS_DEVICE u32 runs() const { return u32(both >> 32); }
  FS_DEVICE u32 keys() const { return u32(both); }
};

// Positions here are those of a row sorted by the low digit.
struct alignas(8) ListedRun {
  u32 end;
  u32 shift;  // From a position to its entry.
};

struct alignas(8) TileRuns {
  u32 first;
  u32 last;
};

struct Job {
  KeyType key;
  EqualRows rows;
  Divisor tiles;    // Of a row.
  u32 list_digits;  // Those that one block lists: a power of two.
  Records source;
  Records sink;
  // Zeroed.
  u32* next_ticket = nullptr;
  u64* low_totals = nullptr;   // [row][digit]
  u32* high_counts = nullptr;  // [row][digit]

  Entry* entries = nullptr;       // [tile][slot]
  DigitRun* runs = nullptr;       // [row][digit][tile]
  ListedRun* list = nullptr;      // [row][256 for each tile]
  TileRuns* tile_runs = nullptr;  // [tile]
  u32* look_back = nullptr;       // [tile][digit]

  FS_DEVICE u32 keys_of_tile(u32 number_in_row) const {
    return min(u32(rows.length) - number_in_row * kTwoPassTile, kTwoPassTile);
  }
};

}  // namespace fastsort::two_pass
