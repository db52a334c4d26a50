// Gathers a tile's worth of listed runs, ranks them by the high digit, and writes the outputs.
#pragma once

#include "block/run_map.cuh"
#include "routes/two_pass/job.cuh"

namespace fastsort::two_pass {

struct HighShared {
  // It lives here to leave the registers to the entries.
  struct Work {
    u32 tile;
    u32 row;
    u32 number_in_row;
    u32 keys;
  };

  Work* work;
  u32* partials;
  u32* offsets;  // For each digit: from a slot of the sorted tile to its column in the outputs.
  u32* indices;  // By position.
  TileRanker ranker;
  RunMap<kTwoPassItems> map;
  Entry* entries;

  template <class Arena>
  FS_HOST_DEVICE explicit HighShared(Arena& arena)
      : work(arena.template take<Work>(1)),
        partials(arena.template take<u32>(kWarpSize)),
        offsets(arena.template take<u32>(kRadix)),
        indices(arena.template take<u32>(kTwoPassTile)),
        ranker(arena, kTwoPassThreads),
        map(arena.overlay(), kTwoPassThreads, kTwoPassTile),
        entries(arena.rewind().template take<Entry>(kTwoPassTile)) {}
};

class HighPassBlock {
 public:
  FS_DEVICE explicit HighPassBlock(const Job& job)
      : job_(job), shared_(carve_shared<HighShared>()), work_(*shared_.work) {}

  FS_DEVICE void run() {
    begin_tile();
    map_runs();
    gather();
    u32 digits[kTwoPassItems];
    const DigitRun run = count(digits);
    publish_counts(run);
    sync_block();
    shared_.ranker.rank(digits, TileStripe(work_.keys),
                        [&](int i, u32 slot) { shared_.entries[slot] = entries_[i]; });
    if (owns_digit() && work_.number_in_row > 0) {
      set_digit_begin(run, u32(look_back().wait_for_exclusive_prefix(work_.number_in_row)));
    }
    sync_block();
    job_.sink.payload_bytes == 8 ? store<u64>() : store<u32>();
  }

 private:
  static FS_DEVICE bool owns_digit() { return thread_index() < kRadix; }
  FS_DEVICE size_t first_tile() const { return work_.tile - work_.number_in_row; }

  // With tickets, a block only waits for blocks that are running.
  FS_DEVICE void begin_tile() const {
    if (thread_index() == 0) {
      const u32 tile = atomic_add(job_.next_ticket, 1u);
      const u32 row = job_.tiles.floor(tile);
      const u32 number_in_row = tile - row * job_.tiles.value;
      work_ = {tile, row, number_in_row, job_.keys_of_tile(number_in_row)};
    }
    shared_.map.clear();
    sync_block();
  }

  FS_DEVICE void map_runs() const {
    const TileRuns own = job_.tile_runs[work_.tile];
    const ListedRun* runs = job_.list + first_tile() * kRadix + own.first;
    const u32 begin = work_.number_in_row * kTwoPassTile;
    FS_NO_UNROLL
    for (u32 number = thread_index(); number <= own.last - own.first; number += kTwoPassThreads) {
      const ListedRun run = runs[number];
      shared_.map.add(number, number ? runs[number - 1].end - begin : 0,
                      min(run.end - begin, kTwoPassTile), run.shift + begin);
    }
    sync_block();
  }

  FS_DEVICE void gather() {
    const TileStripe stripe(work_.keys);
    const Entry* entries = job_.entries + first_tile() * kTwoPassTile;
    u32 sources[kTwoPassItems];
    if (stripe.warp_keys > 0) shared_.map.locate(sources, work_.keys);
    stripe.for_all([&](int i) { entries_[i] = entries[sources[i]]; });
    stripe.for_all([&](int i) {
      shared_.indices[stripe.position(i)] =
          (sources[i] & (0 - kTwoPassTile)) | entries_[i].position();
      entries_[i] = entries_[i].moved_to(stripe.position(i));
    });
  }

  FS_DEVICE DigitRun count(u32 (&digits)[kTwoPassItems]) const {
    FS_UNROLL
    for (int i = 0; i < kTwoPassItems; ++i) digits[i] = entries_[i].high_digit();
    shared_.ranker.count(digits, TileStripe(work_.keys));
    return shared_.ranker.scan();
  }

  FS_DEVICE LookBack look_back() const {
    return {{job_.look_back, false}, 0, work_.tile, thread_index()};
  }

  // A row's first tile scans the histogram, and the look-back carries the result to the others.
  FS_DEVICE void publish_counts(DigitRun run) const {
    if (work_.number_in_row > 0) {
      if (owns_digit()) look_back().publish_aggregate(run.keys());
      return;
    }
    const u32 keys =
        owns_digit() ? job_.high_counts[size_t(work_.row) * kRadix + thread_index()] : 0;
    const u32 begin = block_exclusive_sum(keys, shared_.partials);
    if (owns_digit()) set_digit_begin(run, begin);
  }

  FS_DEVICE void set_digit_begin(DigitRun run, u32 begin) const {
    look_back().publish_inclusive_prefix(begin + run.keys());
    shared_.offsets[thread_index()] = begin - run.begin();
  }

  template <class Index>
  FS_DEVICE void store() const {
    constexpr int kBatch = kTwoPassItems / 2;
    const TileStripe stripe(work_.keys);
    const KeyOrder<u32> order(job_.key, 2);
    const Row row = job_.rows.at(work_.row);
    const u32 columns = u32(row.length - job_.rows.dropped);
    u16* keys = static_cast<u16*>(job_.sink.keys) + row.sink;
    Index* indices = static_cast<Index*>(job_.sink.payloads) + row.sink;
    FS_NO_UNROLL
    for (int first = 0; first * kWarpSize < stripe.warp_keys; first += kBatch) {
      Entry entries[kBatch];
      u32 index[kBatch];
      u32 column[kBatch];
      u32 bits[kBatch];
      bool has_nans = false;
      FS_UNROLL
      for (int i = 0; i < kBatch; ++i) {
        entries[i] = shared_.entries[stripe.position(first + i)];
        index[i] = shared_.indices[entries[i].position()];
        column[i] = shared_.offsets[entries[i].high_digit()] + stripe.position(first + i);
        if (!stripe.holds(first + i)) column[i] = columns;
        bits[i] = order.bits_of(entries[i].key()) | entries[i].sign();
        has_nans |= order.is_nan(entries[i].key());
      }
      if (has_nans) {
        const u16* input = static_cast<const u16*>(job_.source.keys) + row.source;
        FS_UNROLL
        for (int i = 0; i < kBatch; ++i) {
          if (order.is_nan(entries[i].key()) && column[i] < columns)
            bits[i] = input[index[i] * job_.rows.source.step];
        }
      }
      FS_UNROLL
      for (int i = 0; i < kBatch; ++i) {
        if (column[i] < columns && job_.sink.keys) keys[column[i]] = u16(bits[i]);
        if (column[i] < columns) indices[column[i]] = index[i];
      }
    }
  }

  const Job& job_;
  const HighShared shared_;
  HighShared::Work& work_;
  Entry entries_[kTwoPassItems]{};
};

FS_KERNEL(kTwoPassThreads, kTwoPassBlocks)
high_pass_kernel(FS_PARAMETER Job job) {
  assume_block_threads(kTwoPassThreads);
  HighPassBlock(job).run();
}

}  // namespace fastsort::two_pass
