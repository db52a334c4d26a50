// Sorts each tile by the low digit, and then lists the runs of all tiles in the order of digits.
#pragma once

#include "routes/two_pass/job.cuh"

namespace fastsort::two_pass {

struct LowShared {
  u32* high_counts;
  TileRanker ranker;
  Entry* entries;

  template <class Arena>
  FS_HOST_DEVICE explicit LowShared(Arena& arena)
      : high_counts(arena.template take<u32>(kRadix)),
        ranker(arena, kTwoPassThreads),
        entries(arena.template take<Entry>(kTwoPassTile)) {}
};

class LowPassBlock {
 public:
  FS_DEVICE explicit LowPassBlock(const Job& job)
      : job_(job),
        shared_(carve_shared<LowShared>()),
        row_(job.tiles.floor(block_index())),
        number_in_row_(block_index() - row_ * job.tiles.value),
        stripe_(job.keys_of_tile(number_in_row_)) {}

  FS_DEVICE void run() {
    load();
    u32 digits[kTwoPassItems];
    publish(count(digits));
    sync_block();
    shared_.ranker.rank(digits, stripe_,
                        [&](int i, u32 slot) { shared_.entries[slot] = entries_[i]; });
    sync_block();
    store();
  }

 private:
  FS_DEVICE void load() {
    const Layout& layout = job_.rows.source;
    const i64 begin = row_offset(layout, row_) + number_in_row_ * kTwoPassTile * layout.step;
    u32 bits[kTwoPassItems];
    load_stripe<u16>(bits, job_.source.keys, begin, layout.step, stripe_);
    if (thread_index() < kRadix) shared_.high_counts[thread_index()] = 0;
    sync_block();
    u32 keys[kTwoPassItems];
    FS_UNROLL
    for (int i = 0; i < kTwoPassItems; ++i) keys[i] = bits[i];
    KeyOrder<u32>(job_.key, 2).apply(keys);
    FS_UNROLL
    for (int i = 0; i < kTwoPassItems; ++i)
      entries_[i] = Entry::of(keys[i], bits[i], stripe_.position(i));
  }

  FS_DEVICE DigitRun count(u32 (&digits)[kTwoPassItems]) const {
    stripe_.for_each(
        [&](int i) { atomic_add(shared_.high_counts + entries_[i].high_digit(), 1u); });
    FS_UNROLL
    for (int i = 0; i < kTwoPassItems; ++i) digits[i] = entries_[i].low_digit();
    shared_.ranker.count(digits, stripe_);
    return shared_.ranker.scan();
  }

  FS_DEVICE void publish(DigitRun run) const {
    const u32 digit = thread_index();
    if (digit >= kRadix) return;
    const u32 keys =
        digit < kRadix - 1 ? run.keys() : job_.keys_of_tile(number_in_row_) - run.begin();
    const size_t of_row = size_t(row_) * kRadix + digit;
    job_.runs[of_row * job_.tiles.value + number_in_row_] = {run.begin(), keys};
    job_.look_back[size_t(block_index()) * kRadix + digit] = 0;
    if (keys) atomic_add(job_.low_totals + of_row, Totals::of_run(keys).both);
    if (const u32 high = shared_.high_counts[digit]) atomic_add(job_.high_counts + of_row, high);
  }

  FS_DEVICE void store() const {
    Quad* sink = reinterpret_cast<Quad*>(job_.entries + size_t(block_index()) * kTwoPassTile);
    FS_UNROLL
    for (u32 first = 0; first < kTwoPassTile / 4; first += kTwoPassThreads) {
      const u32 quad = first + thread_index();
      if (4 * quad < job_.keys_of_tile(number_in_row_)) {
        sink[quad] = reinterpret_cast<const Quad*>(shared_.entries)[quad];
      }
    }
  }

  const Job& job_;
  const LowShared shared_;
  const u32 row_;
  const u32 number_in_row_;
  const TileStripe stripe_;
  Entry entries_[kTwoPassItems];
};

FS_KERNEL(kTwoPassThreads, kTwoPassBlocks)
low_pass_kernel(FS_PARAMETER Job job) {
  assume_block_threads(kTwoPassThreads);
  LowPassBlock(job).run();
}

struct ListShared {
  u64* partials;

  template <class Arena>
  FS_HOST_DEVICE explicit ListShared(Arena& arena)
      : partials(arena.template take<u64>(2 * kWarpSize)) {}
};

// Also tells each tile of the second pass in which runs it begins and ends.
FS_DEVICE void list_run(const Job& job, u32 row, Totals before, u32 entry, u32 keys) {
  const size_t first_tile = size_t(row) * job.tiles.value;
  const u32 begin = before.keys();
  const u32 end = begin + keys;
  job.list[first_tile * kRadix + before.runs()] = {end, entry - begin};
  TileRuns* tiles = job.tile_runs + first_tile;
  const u32 first = begin / kTwoPassTile;
  const u32 last = (end - 1) / kTwoPassTile;
  if (first < last) tiles[first].last = before.runs();
  if (first < last || begin % kTwoPassTile == 0) tiles[last].first = before.runs();
  if (end % kTwoPassTile == 0 || end == job.rows.length) tiles[last].last = before.runs();
}

FS_KERNEL(kTwoPassThreads, kTwoPassBlocks)
list_runs_kernel(FS_PARAMETER Job job) {
  constexpr u32 kItems = kListItems;
  assume_block_threads(kTwoPassThreads);
  u64* partials = carve_shared<ListShared>().partials;
  const u32 row = block_index() * job.list_digits / kRadix;
  const u32 first_digit = block_index() * job.list_digits % kRadix;
  const u32 tiles = job.tiles.value;
  const DigitRun* runs = job.runs + size_t(block_index()) * job.list_digits * tiles;
  u64 total =
      thread_index() < first_digit ? job.low_totals[size_t(row) * kRadix + thread_index()] : 0;
  total = block_sum(total, partials + kWarpSize);
  FS_NO_UNROLL
  for (u32 first = 0; first < tiles * job.list_digits; first += kTwoPassThreads * kItems) {
    u32 entries[kItems];
    u32 keys[kItems];
    u64 own = 0;
    FS_UNROLL
    for (u32 i = 0; i < kItems; ++i) {
      const u32 number = first + thread_index() * kItems + i;
      const u32 tile = number - job.tiles.floor(number) * tiles;
      const DigitRun run = number < tiles * job.list_digits ? runs[number] : DigitRun(0, 0);
      entries[i] = tile * kTwoPassTile + run.begin();
      keys[i] = run.keys();
      own += Totals::of_run(keys[i]).both;
    }
    u64 before = total + block_exclusive_sum(own, partials);
    total += block_sum(own, partials + kWarpSize);
    FS_UNROLL
    for (u32 i = 0; i < kItems; ++i) {
      if (keys[i]) list_run(job, row, {before}, entries[i], keys[i]);
      before += Totals::of_run(keys[i]).both;
    }
  }
}

}  // namespace fastsort::two_pass
