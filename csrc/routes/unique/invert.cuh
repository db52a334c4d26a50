// inverse[order[i]] = the run of sorted key i, without a random write for each key.
//
// The inverse is cut into windows. The first kernel sorts each tile of `order` by window, where it
// lies. The second gathers a window's share of every tile, places it in shared memory, and writes
// it whole. An entry is one word: its run, from the tile's first, above its place in the window.
#pragma once

#include "block/bins.cuh"
#include "block/run_map.cuh"
#include "core/enqueue.cuh"
#include "core/rows.cuh"
#include "routes/unique/api.h"

namespace fastsort {

struct InvertJob {
  InvertPlan plan;
  u32 windows;
  const RunMarks* marks;
  u32* first_runs;  // For each tile.
  u16* offsets;     // For each tile: where each window's entries begin, and the last one's end.
  u32* entries;     // `order`, until the first kernel.
  void* sink;

  FS_DEVICE u32 length() const { return u32(shortened(plan.length, plan.gate.length)); }
  FS_DEVICE u32 window_keys() const { return 1u << plan.window_bits; }
  FS_DEVICE u16* offsets_of(u32 tile) const { return offsets + size_t(tile) * (windows + 1); }
};

struct ByWindowShared {
  Bins bins;
  u32* entries;

  template <class Arena>
  FS_HOST_DEVICE ByWindowShared(Arena& arena, u32 threads)
      : bins(arena, threads), entries(arena.template take<u32>(threads * kWarpSize)) {}
};

// A thread has 32 entries, so that each lane holds the marks of one.
class ByWindowBlock {
 public:
  FS_DEVICE ByWindowBlock(const InvertJob& job, u32 begin, u32 length)
      : job_(job),
        shared_(carve_shared<ByWindowShared>(block_threads())),
        begin_(begin),
        stripe_(length) {}

  FS_DEVICE void run() const {
    u32 positions[kWarpSize];
    load_stripe<u32>(positions, job_.entries, begin_, 1, stripe_);
    const RunMarks* marks = job_.marks + begin_ / kWarpSize;
    const bool has_marks = int(lane_index() * kWarpSize) < stripe_.warp_keys;
    const RunMarks own = has_marks ? marks[thread_index()] : RunMarks{};
    const u32 first_run = marks->earlier_run + (marks->starts & 1);
    if (thread_index() == 0) job_.first_runs[block_index()] = first_run;

    shared_.bins.clear();
    sync_block();
    stripe_.for_each([&](int i) { shared_.bins.count(bin_of(positions[i])); });
    shared_.bins.scan(0);
    sync_block();
    write_offsets();
    sync_block();
    const u32 earlier_run = shuffle(own.earlier_run, 0) - first_run;
    // The positions of ordered or frequent keys ascend, so their lanes would queue at one counter.
    if (count_ones(first_lanes(bin_of(positions[0]))) < int(kWarpSize) / 4) {
      stage(positions, own.starts, earlier_run,
            [&](u32 bin, bool held) { return take_slots_together(bin, held); });
    } else {
      stage(positions, own.starts, earlier_run,
            [&](u32 bin, bool held) { return held ? shared_.bins.take_slot(bin) : 0; });
    }
    sync_block();
    u32* entries = job_.entries + begin_;
    stripe_.for_each(
        [&](int i) { entries[stripe_.position(i)] = shared_.entries[stripe_.position(i)]; });
  }

 private:
  FS_DEVICE u32 bin_of(u32 position) const {
    return (position >> job_.plan.window_bits) * Bins::kBytes;
  }

  FS_DEVICE void write_offsets() const {
    u16* offsets = job_.offsets_of(block_index());
    const u32 last = divide_up(job_.length(), job_.window_keys());
    for (u32 window = thread_index(); window <= last; window += block_threads()) {
      offsets[window] = u16(shared_.bins.first_slot(window * Bins::kBytes));
    }
  }

  // The first of each stretch of lanes that share a bin.
  static FS_DEVICE u32 first_lanes(u32 bin) { return ballot(bin != shuffle_up(bin, 1)) | 1; }

  FS_DEVICE u32 take_slots_together(u32 bin, bool held) const {
    const u32 firsts = first_lanes(held ? bin : ~0u);
    const u32 rank = kWarpSize - bit_length(firsts << (kWarpSize - 1 - lane_index()));
    const u32 lasts = firsts >> 1 | 1u << (kWarpSize - 1);
    const u32 later = lowest_bit(lasts >> lane_index());
    const u32 first_slot = held && !later ? shared_.bins.take_slots(bin, rank + 1) : 0;
    return shuffle(first_slot, lane_index() + later) + rank;
  }

  template <class TakeSlot>
  FS_DEVICE void stage(const u32 (&positions)[kWarpSize], u32 own_starts, u32 earlier_run,
                       TakeSlot take_slot) const {
    FS_UNROLL
    for (u32 i = 0; i < kWarpSize; ++i) {
      const u32 starts = shuffle(own_starts, i);
      const u32 run = earlier_run + count_ones(starts << (kWarpSize - 1 - lane_index()));
      earlier_run += count_ones(starts);
      const u32 slot = take_slot(bin_of(positions[i]), stripe_.holds(i));
      if (!stripe_.holds(i)) continue;
      shared_.entries[slot] =
          run << job_.plan.window_bits | (positions[i] & (job_.window_keys() - 1));
    }
  }

  const InvertJob& job_;
  const ByWindowShared shared_;
  const u32 begin_;
  const Stripe<kWarpSize> stripe_;
};

FS_KERNEL(kByWindowThreads, kByWindowBlocks)
sort_by_window_kernel(FS_PARAMETER InvertJob job) {
  if (is_closed(job.plan.gate)) return;
  const u32 begin = block_index() << job.plan.tile_bits;
  if (begin >= job.length()) return;
  ByWindowBlock(job, begin, min(job.length() - begin, 1u << job.plan.tile_bits)).run();
}

struct WindowShared {
  u32* partials;
  u32* first_runs;
  RunMap<kWindowItems> map;
  u32* runs;

  template <class Arena>
  FS_HOST_DEVICE WindowShared(Arena& arena, u32 threads, bool on_chip)
      : partials(arena.template take<u32>(kWarpSize)),
        first_runs(arena.template take<u32>(threads)),
        map(arena, threads, threads),
        runs(arena.template take<u32>(on_chip ? threads * kWarpSize : 0)) {}
};

// A window that is too large for shared memory has several parts, each a block with some of the
// tiles. They write straight to the inverse, and their writes meet in L2.
template <class Stored>
class WindowBlock {
  static constexpr u32 kTileCountBits = 11;
  static_assert(kMaxThreads < 1 << kTileCountBits);

 public:
  FS_DEVICE WindowBlock(const InvertJob& job, u32 window)
      : job_(job),
        shared_(carve_shared<WindowShared>(block_threads(), true)),
        window_(window),
        sink_(static_cast<Stored*>(job.sink) + (window << job.plan.window_bits)) {}

  FS_DEVICE void run() const {
    const u32 parts = 1u << job_.plan.part_bits;
    const u32 tiles = divide_up(job_.length(), 1u << job_.plan.tile_bits);
    const u32 part_tiles = divide_up(tiles, parts);
    const u32 begin = block_index() % parts * part_tiles;
    const u32 end = min(begin + part_tiles, tiles);
    Share next = share_of(begin + thread_index(), end);
    FS_NO_UNROLL
    for (u32 first = begin; first < end; first += block_threads()) {
      const Share own = next;
      next = share_of(first + block_threads() + thread_index(), end);
      gather(first, own);
      sync_block();
    }
    if (parts > 1) return;
    const u32 keys = min(job_.length() - (window_ << job_.plan.window_bits), job_.window_keys());
    const Stripe<kWarpSize> stripe(keys);
    stripe.for_each([&](int i) { sink_[stripe.position(i)] = shared_.runs[stripe.position(i)]; });
  }

 private:
  // This window's entries in one tile.
  struct Share {
    u32 begin;
    u32 end;
    u32 first_run;
  };

  FS_DEVICE Share share_of(u32 tile, u32 end_tile) const {
    if (tile >= end_tile) return {};
    const u16* offsets = job_.offsets_of(tile) + window_;
    return {offsets[0], offsets[1], job_.first_runs[tile]};
  }

  // Each thread brings one tile's share, from `first_tile` on.
  FS_DEVICE void gather(u32 first_tile, Share share) const {
    const u32 keys = share.end - share.begin;
    shared_.first_runs[thread_index()] = share.first_run;
    shared_.map.clear();
    // One scan counts both the entries and the tiles that have any.
    const auto [before, total] = block_sums(keys << kTileCountBits | (keys != 0), shared_.partials);
    const int capacity = block_threads() * kWindowItems;
    const u32 source = ((first_tile + thread_index()) << job_.plan.tile_bits) + share.begin;

    int position = before >> kTileCountBits;
    FS_NO_UNROLL
    for (int left = total >> kTileCountBits; left > 0; left -= capacity) {
      const int begin = max(position, 0);
      const int end = min(position + int(keys), capacity);
      if (begin < end)
        shared_.map.add(before % (1 << kTileCountBits), begin, end, source - position);
      sync_block();
      place(first_tile, min(left, capacity));
      if (left <= capacity) break;
      position -= capacity;
      sync_block();
      shared_.map.clear();
      sync_block();
    }
  }

  FS_DEVICE void place(u32 first_tile, u32 length) const {
    const Stripe<kWindowItems> stripe(length);
    if (stripe.warp_keys <= 0) return;
    u32 sources[kWindowItems];
    u32 entries[kWindowItems];
    shared_.map.locate(sources, length);
    stripe.for_all([&](int i) { entries[i] = job_.entries[sources[i]]; });
    const auto store_in = [&](auto* runs) {
      stripe.for_each([&](int i) {
        runs[entries[i] & (job_.window_keys() - 1)] =
            shared_.first_runs[(sources[i] >> job_.plan.tile_bits) - first_tile] +
            (entries[i] >> job_.plan.window_bits);
      });
    };
    job_.plan.part_bits ? store_in(sink_) : store_in(shared_.runs);
  }

  const InvertJob& job_;
  const WindowShared shared_;
  const u32 window_;
  Stored* const sink_;
};

template <class Stored>
FS_KERNEL(kMaxThreads, 1)
write_windows_kernel(FS_PARAMETER InvertJob job) {
  if (is_closed(job.plan.gate)) return;
  const u32 window = block_index() >> job.plan.part_bits;
  if (window << job.plan.window_bits < job.length()) WindowBlock<Stored>(job, window).run();
}

}  // namespace fastsort
