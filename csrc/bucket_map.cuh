// A monotone map from ordered keys to buckets of about equal size.
//
// The sampled range is cut into equal cells. Each cell spreads its keys linearly over a share of
// 65,536 positions, in proportion to its samples, and a bucket is a run of positions. A cell may
// also have a pivot: a frequent key that gets a bucket to itself.
#pragma once

#include "common.cuh"

namespace fastsort {

constexpr int kPositionBits = 16;

struct CellScale {
  u64 low;
  u64 high;
  int shift;  // Brings high - low within 32 bits.
  u32 multiplier;

  // The cell, above the key's place within it as a 32-bit fraction.
  template <class Word>
  FS_DEVICE u64 locate(Word key) const {
    const Word offset = lesser(greater(key, Word(low)), Word(high)) - Word(low);
    return u64(u32(sizeof(Word) == 8 ? offset >> shift : offset)) * multiplier;
  }
};

// The map in global memory. Word is that of the keys.
struct StoredBucketMap {
  struct Header {
    CellScale scale;
    u32 has_pivots;
  };

  Header* header;
  u32* shares;   // For each cell: its first position above its number of positions.
  void* pivots;  // For each cell: a Word, the largest if it has none.
  u32 cells;     // 0: there is no map.
  int bucket_bits;

  FS_DEVICE int position_shift() const { return kPositionBits - bucket_bits; }
};

FS_DEVICE u32 bucket_without_pivot(u64 location, u32 share, int position_shift) {
  const u32 position = (share >> kPositionBits) + multiply_high(u32(location), u32(u16(share)));
  return position >> position_shift;
}

// A copy of the map in shared memory.
template <class Word>
class BucketMap {
 public:
  template <class Arena>
  FS_HOST_DEVICE BucketMap(Arena& arena, u32 cells)
      : header_(arena.template take<StoredBucketMap::Header>(1)),
        shares_(arena.template take<u32>(cells)),
        pivots_(arena.template take<Word>(cells)) {}

  // A barrier must follow.
  FS_DEVICE void load(const StoredBucketMap& stored) const {
    const bool has_pivots = stored.header->has_pivots;
    if (thread_index() == 0) *header_ = *stored.header;
    for (u32 cell = thread_index(); cell < stored.cells; cell += block_threads()) {
      shares_[cell] = stored.shares[cell];
      if (has_pivots) pivots_[cell] = static_cast<const Word*>(stored.pivots)[cell];
    }
  }

  // Calls `body` with a function from ordered keys to buckets.
  template <class Body>
  FS_DEVICE void with_map(int position_shift, Body body) const {
    const CellScale scale = header_->scale;
    const auto spread = [&](u64 location) {
      return bucket_without_pivot(location, shares_[location >> 32], position_shift);
    };
    if (header_->has_pivots) {
      body([&](Word key) {
        const u64 location = scale.locate(key);
        const Word pivot = pivots_[location >> 32];
        return spread(location) + (key >= pivot) + (key > pivot);
      });
    } else {
      body([&](Word key) { return spread(scale.locate(key)); });
    }
  }

 private:
  StoredBucketMap::Header* header_;
  u32* shares_;
  Word* pivots_;
};

}  // namespace fastsort
