// From a sample of a row to bounds that nearly always hold the wanted entries.
#pragma once

#include "block/sort.cuh"
#include "routes/select/sieve.cuh"

namespace fastsort::selection {

template <class Word>
using SmallSorter = BlockSorter<IndexedKey<Word>, kSelectItems>;

// Never too small, and by under 7% too large.
FS_DEVICE u32 square_root(u32 square) {
  const int half_bits = bit_length(square) / 2;
  return ((square >> half_bits) + (1u << half_bits)) / 2 + 1;
}

// The number of samples before the wanted entry is binomial, at worst. Figures are in 256ths.
template <class Word>
FS_DEVICE Bounds<Word> bounds_from_sorted(const Job& job, const Row& row,
                                          const SmallSorter<Word>& sorted) {
  const u32 length = u32(row.length);
  const u32 samples = job.samples(row);
  u32 nans = 0;
  if (job.wanted.counts_nans()) {
    nans = KeyOrder<Word>(job.key).nans_in_sorted(samples, [&](u32 i) { return sorted.at(i).key; });
  }
  const u32 rank = job.wanted.last(row.sink, length, min(nans * job.strata.size.value, length));
  const u32 mean = u32(job.strata.size.in_256ths(rank));
  const u32 variance = mean * (samples - mean / 256) / samples;
  const u32 margin = job.plan.margin * square_root(variance) + 2 * 256;
  const u32 low = (mean - min(margin, mean)) / 256;
  const u32 high = (mean + margin) / 256;
  auto window = Window<Word>::whole(length);
  if (low && job.wanted.count() == 1) window.low = sorted.at(low - 1);
  if (high < samples) window.high = sorted.at(high);
  return {window.low, window};
}

// An answer near the start needs no sort of the sample. Warps take its strata by turns, so that
// ordered keys give each an early one, and each finds its least.
template <class Word>
FS_DEVICE IndexedKey<Word> least_sample(const Job& job, const Row& row, u32 warp, u32 warps) {
  using Item = IndexedKey<Word>;
  const auto number = [&](int i) { return (i * kWarpSize + lane_index()) * warps + warp; };
  Item items[kMinimumItems];
  job.load_samples(items, row, number);
  Item own = Item::last();
  FS_UNROLL
  for (int i = 0; i < kMinimumItems; ++i) {
    own = Item::choose(number(i) < job.samples(row) && items[i].precedes(own), items[i], own);
  }
  const Word key = ~warp_max(Word(~own.key));
  return {key, ~warp_max(own.key == key ? ~own.index : 0u), {}};
}

// In one warp. The n-th minimum is never before the n-th sample, and seldom far beyond it.
template <class Word>
FS_DEVICE void bound_by_minima(const Job& job, const IndexedKey<Word>* minima, u32 warps,
                               IndexedKey<Word>& bound) {
  const auto own = minima[min(lane_index(), warps - 1)];
  u32 rank = 0;
  for (u32 other = 0; other < warps; ++other) rank += minima[other].precedes(own);
  sync_warp();
  if (rank + 1 == job.plan.minimum && lane_index() < warps) bound = own;
  sync_warp();
}

}  // namespace fastsort::selection
