// Ranks a few wide rows by comparing every pair, each only as far as it agrees.
#pragma once

#include "routes/columns/pack.cuh"

namespace fastsort {

// Of one pair. The greatest verdict is that of the first column that differs, and 0 is a tie.
struct Verdict {
  u64 word;

  static FS_DEVICE Verdict of(i64 columns_left, bool earlier_is_greater) {
    return {u64(columns_left) << 1 | earlier_is_greater};
  }
  FS_DEVICE bool earlier_is_greater() const { return word & 1; }
  FS_DEVICE bool later_is_greater() const { return word && !earlier_is_greater(); }
};

// A pair's blocks take its tiles by turns, and each stops at its own first difference.
template <class Job>
FS_KERNEL(kPackThreads, kPackBlocks)
compare_rows_kernel(FS_PARAMETER Job job) {
  const u32 pair = block_index() / job.parts;
  const u32 earlier = pair / job.rows;
  const u32 later = pair % job.rows;
  if (earlier >= later) return;
  for (i64 begin = i64(block_index() % job.parts) * kPackTile; begin < job.width;
       begin += i64(job.parts) * kPackTile) {
    const Stripe<kPackItems> stripe(u32(min(job.width - begin, i64(kPackTile))));
    const auto load = [&](u64(&keys)[kPackItems], u32 row) {
      Column column = job.first_row;
      column.keys += row * job.row_stride * column.key.bytes;
      load_ordered(keys, column, stripe, [&](int i) { return begin + stripe.position(i); });
    };
    u64 first[kPackItems];
    u64 second[kPackItems];
    load(first, earlier);
    load(second, later);
    u64 verdict = 0;
    stripe.for_each([&](int i) {
      const i64 left = job.width - begin - stripe.position(i);
      if (first[i] != second[i])
        verdict = max(verdict, Verdict::of(left, first[i] > second[i]).word);
    });
    verdict = warp_max(verdict);
    if (!verdict) continue;
    if (lane_index() == 0) atomic_max(as<u64>(job.verdicts) + pair, verdict);
    return;
  }
}

// A warp for each row counts the smaller ones.
template <class Job>
FS_KERNEL(kWarpSize, 1)
rank_rows_kernel(FS_PARAMETER Job job) {
  const u32 row = block_index();
  const Verdict* verdicts = as<const Verdict>(job.verdicts);
  u32 smaller = 0;
  for (u32 other = lane_index(); other < job.rows; other += kWarpSize) {
    const Verdict verdict = verdicts[min(row, other) * job.rows + max(row, other)];
    smaller += row < other ? verdict.earlier_is_greater() : verdict.later_is_greater();
  }
  smaller = warp_sum(smaller);
  if (lane_index() == 0) as<u32>(job.ranks)[row] = smaller;
}

}  // namespace fastsort
