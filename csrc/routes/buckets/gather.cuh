// Reads a column of runs as if they lay end to end.
#pragma once

#include "block/run_map.cuh"
#include "routes/buckets/job.cuh"

namespace fastsort::buckets {

struct Run {
  u32 tile;
  u32 offset;  // In its tile.
  u32 begin;   // In the buffer.
  u32 keys;
};

struct RunSums {
  u32 keys;
  u32 weight;
};

class RunScanner {
 public:
  template <class Arena>
  FS_HOST_DEVICE explicit RunScanner(Arena& arena)
      : partials_(arena.template take<RunSums>(2 * kWarpSize)) {}

  // Calls visit(run, sums of the runs before it) for each run, after a barrier. Whole warps call
  // it, with empty runs past the end.
  template <class Weigh, class Visit>
  FS_DEVICE void scan(const Job& job, const Column& column, Weigh weigh, Visit visit) const {
    const u32 tiles = column.tiles;
    RunSums total{};
    FS_NO_UNROLL
    for (u32 first = 0, side = 0; first < tiles; first += block_threads(), side ^= kWarpSize) {
      // Most columns are short, and keep only the first few warps busy.
      const bool has_runs = first + warp_index() * kWarpSize < tiles;
      Run run{first + thread_index(), 0, 0, 0};
      RunSums before{};
      if (has_runs) {
        if (run.tile < tiles) {
          run.offset = job.previous.offsets[column.begins + run.tile];
          run.keys = job.previous.offsets[column.ends + run.tile] - run.offset;
          run.begin = column.tile_begin + run.tile * job.tile_keys.value + run.offset;
        }
        const RunSums own{run.keys, weigh(run)};
        const RunSums through{warp_inclusive_sum(own.keys), warp_inclusive_sum(own.weight)};
        if (lane_index() == kWarpSize - 1) partials_[side + warp_index()] = through;
        before = {total.keys + through.keys - own.keys, total.weight + through.weight - own.weight};
      }
      sync_block();
      if (!has_runs) continue;
      visit(run, add_warps(before, partials_ + side, warp_index()));
      if (first + block_threads() < tiles)
        total = add_warps(total, partials_ + side, block_warps());
    }
  }

 private:
  static FS_DEVICE RunSums add_warps(RunSums sums, const RunSums* partials, u32 warps) {
    const RunSums warp = lane_index() < warps ? partials[lane_index()] : RunSums{};
    return {sums.keys + warp_sum(warp.keys), sums.weight + warp_sum(warp.weight)};
  }

  RunSums* partials_;
};

template <class Item, int kItems>
class Gather {
  using OwnStripe = Stripe<kItems>;

 public:
  template <class Arena>
  FS_HOST_DEVICE Gather(Arena& arena, u32 threads)
      : scanner_(arena), map_(arena, threads, threads * kItems) {}

  // Maps the keys from `skipped` on, as far as the block has room, and calls see(run, keys before
  // it) as RunScanner does. A barrier must follow.
  template <class See>
  FS_DEVICE void map(const Job& job, const Column& column, u32 skipped, See see) const {
    const u32 capacity = block_threads() * kItems;
    map_.clear();
    const auto mark = [&](const Run& run, RunSums before) {
      see(run, before.keys);
      const u32 begin = max(before.keys, skipped) - skipped;
      const u32 end = min(before.keys + run.keys - skipped, capacity);
      if (begin < end) map_.add(before.weight, begin, end, run.begin + skipped - before.keys);
    };
    const auto has_keys = [](const Run& run) { return u32(run.keys != 0); };
    scanner_.scan(job, column, has_keys, mark);
  }

  // Items past the end repeat the last entry. All threads call `meanwhile`, once loads are on their
  // way; after a barrier it may reuse this memory.
  template <class Meanwhile>
  FS_DEVICE void load(Item (&items)[kItems], const Buffer& buffer, u32 length,
                      Meanwhile meanwhile) const {
    u32 sources[kItems];
    if (OwnStripe(length).warp_keys > 0) {
      map_.locate(sources, length);
      load_entries(items, buffer, sources);
    } else {
      // Left undefined, these would hold their registers throughout the kernel.
      FS_UNROLL
      for (int i = 0; i < kItems; ++i) items[i] = {}, sources[i] = 0;
    }
    meanwhile();
    if constexpr (Stored<Item>::kHasIndex) {
      if (!buffer.distances) return;
      FS_UNROLL
      for (int i = 0; i < kItems; ++i) items[i].index += sources[i];
    }
  }

  FS_DEVICE u32 first_place() const { return map_.first_entry(); }

 private:
  static FS_DEVICE void load_entries(Item (&items)[kItems], const Buffer& buffer,
                                     const u32 (&sources)[kItems]) {
    if constexpr (Stored<Item>::kHasIndex) {
      if (buffer.distances) {
        FS_UNROLL
        for (int i = 0; i < kItems; ++i) {
          items[i].key = static_cast<const typename Item::Word*>(buffer.keys)[sources[i]];
          items[i].index = buffer.distances[sources[i]];
        }
        return;
      }
    }
    const auto load_from = [&](auto arrays) {
      FS_UNROLL
      for (int i = 0; i < kItems; ++i) {
        const Stored<Item> stored = arrays.get(sources[i]);
        if constexpr (Item::kHasValue) {
          items[i] = {stored.key, sources[i], stored.value};
        } else {
          items[i] = stored;
        }
      }
    };
    if constexpr (Item::kHasValue && EntryArrays<Stored<Item>>::kPacked) {
      if (buffer.others) return load_from(buffer.entries<Stored<Item>, false>());
    }
    load_from(buffer.entries<Stored<Item>>());
  }

  RunScanner scanner_;
  RunMap<kItems> map_;
};

}  // namespace fastsort::buckets
