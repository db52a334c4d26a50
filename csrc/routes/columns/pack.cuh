// Packs columns of keys into words, giving each only the bits that its measured range needs.
#pragma once

#include "block/scan.cuh"
#include "core/enqueue.cuh"
#include "core/keys.cuh"
#include "core/records.cuh"
#include "routes/columns/api.h"

namespace fastsort {

struct ColumnsJob {
  Column columns[kMaxColumns];
  int count;
  i64 length;
  int word;
  PackArrays arrays;

  // All columns of a tile are read together, since they may share sectors.
  template <class Visit>
  FS_DEVICE void visit_tiles(Visit visit) const {
    for (i64 begin = i64(block_index()) * kPackTile; begin < length;
         begin += i64(grid_blocks()) * kPackTile) {
      visit(begin, Stripe<kPackItems>(u32(min(length - begin, i64(kPackTile)))));
    }
  }
  FS_DEVICE u64* ranges() const { return as<u64>(arrays.ranges); }
};

struct RangesShared {
  u64* ranges;  // As in global memory.

  template <class Arena>
  FS_HOST_DEVICE explicit RangesShared(Arena& arena)
      : ranges(arena.template take<u64>(2 * kMaxColumns)) {}

  FS_DEVICE u64& high(int column) const { return ranges[2 * column]; }
  FS_DEVICE u64& inverted_low(int column) const { return ranges[2 * column + 1]; }
  FS_DEVICE u64 low(int column) const { return ~inverted_low(column); }
  FS_DEVICE int bits(int column) const { return bit_length(high(column) - low(column)); }
};

template <int N, class PositionOf>
FS_DEVICE void load_ordered(u64 (&keys)[N], const Column& column, Stripe<N> stripe,
                            PositionOf position_of) {
  with_width<u64>(column.key.bytes, [&](auto type) {
    const auto* array = as<const decltype(type)>(column.keys);
    FS_UNROLL
    for (int i = 0; i < N; ++i) keys[i] = stripe.holds(i) ? array[position_of(i) * column.step] : 0;
  });
  KeyOrder<u64>(column.key, column.key.bytes).apply(keys);
}

// Each lane gets the range of the column with its number.
FS_DEVICE Range<u64> measure_in_warp(const ColumnsJob& job) {
  static_assert(kMaxColumns <= kWarpSize);
  Range<u64> own;
  job.visit_tiles([&](i64 begin, auto stripe) {
    for (int column = 0; column < job.count; ++column) {
      u64 keys[kPackItems];
      load_ordered(keys, job.columns[column], stripe,
                   [&](int i) { return begin + stripe.position(i); });
      Range<u64> range;
      stripe.for_each([&](int i) { range.include(keys[i]); });
      const u64 high = warp_max(range.high);
      const u64 low = ~warp_max(~range.low);
      if (int(lane_index()) != column) continue;
      own.high = max(own.high, high);
      own.low = min(own.low, low);
    }
  });
  return own;
}

template <class Job>
FS_KERNEL(kPackThreads, kPackBlocks)
measure_columns_kernel(FS_PARAMETER Job job) {
  const auto shared = carve_shared<RangesShared>();
  fill_in_block(shared.ranges, 2 * kMaxColumns, u64(0));
  sync_block();
  const Range<u64> own = measure_in_warp(job);
  if (int(lane_index()) < job.count) {
    atomic_max(&shared.high(lane_index()), own.high);
    atomic_max(&shared.inverted_low(lane_index()), ~own.low);
  }
  sync_block();
  if (int(thread_index()) < 2 * job.count) {
    atomic_max(job.ranges() + thread_index(), shared.ranges[thread_index()]);
  }
}

FS_DEVICE bool word_is_needed(const ColumnsJob& job, const RangesShared& shared) {
  int all_bits = 0;
  for (int column = 0; column < job.count; ++column) all_bits += shared.bits(column);
  return job.word == 0 || 64 * job.word < all_bits;
}

FS_DEVICE void pack_tiles(const ColumnsJob& job, const RangesShared& shared) {
  const PackArrays& arrays = job.arrays;
  job.visit_tiles([&](i64 begin, auto stripe) {
    i64 positions[kPackItems];
    load_positions(positions, as<void>(arrays.order), sizeof(i64), begin, stripe);

    u64 words[kPackItems]{};
    int shift = -64 * job.word;
    for (int column = 0; column < job.count && shift < 64; shift += shared.bits(column++)) {
      if (shift + shared.bits(column) <= max(shift, 0)) continue;
      u64 keys[kPackItems];
      load_ordered(keys, job.columns[column], stripe, [&](int i) { return positions[i]; });
      FS_UNROLL
      for (int i = 0; i < kPackItems; ++i) {
        const u64 field = keys[i] - shared.low(column);
        words[i] |= shift < 0 ? field >> -shift : field << shift;
      }
    }
    stripe.for_each([&](int i) {
      const i64 at = begin + stripe.position(i);
      as<u64>(arrays.words)[at] = words[i];
      if (arrays.order) {
        store_integer(as<void>(arrays.order_copy), arrays.order_copy_bytes, at, u64(positions[i]));
      }
    });
  });
}

template <class Job>
FS_KERNEL(kPackThreads, kPackBlocks)
pack_columns_kernel(FS_PARAMETER Job job) {
  const auto shared = carve_shared<RangesShared>();
  if (int(thread_index()) < 2 * job.count) {
    shared.ranges[thread_index()] = job.ranges()[thread_index()];
  }
  sync_block();
  const bool needed = word_is_needed(job, shared);
  if (job.arrays.needed && grid_thread_index() == 0) *as<u32>(job.arrays.needed) = needed;
  if (needed) pack_tiles(job, shared);
}

}  // namespace fastsort
