// Sorts bools with no ranking and no look-back.
//
// Each block has the same part of a row in both kernels. The first packs it into bits and counts
// those that sort first. The second adds up the counts for itself, so nothing is zeroed and no
// block waits for another. Rows have fewer than 2^31 keys.
#include "block/scan.cuh"
#include "routes/bools/route.h"

namespace fastsort {

struct BoolJob {
  EqualRows rows;
  bool descending;
  Divisor parts;  // Of a row.
  u32 row_tiles;
  u32 part_tiles;
  Records source;
  Records sink;
  u32* counts;  // For each block.
  u32* words;   // For each thread of each tile. A bit is set for a key that sorts first.

  FS_DEVICE u32 row() const { return parts.floor(block_index()); }
  FS_DEVICE u32 part() const { return block_index() - row() * parts.value; }
  FS_DEVICE u32 part_begin() const { return part() * part_tiles * kBoolTile; }

  // Calls visit(the tile's first column, its length, this thread's word).
  template <class Visit>
  FS_DEVICE void visit_tiles(Visit visit) const {
    const u32 end = min(part_begin() + part_tiles * kBoolTile, u32(rows.length));
    const size_t first_tile = size_t(row()) * row_tiles + part() * part_tiles;
    u32* word = words + first_tile * kBoolThreads + thread_index();
    FS_NO_UNROLL
    for (u32 begin = part_begin(); begin < end; begin += kBoolTile, word += kBoolThreads) {
      visit(begin, min(end - begin, kBoolTile), *word);
    }
  }
};

struct BoolShared {
  u32* partials;
  u16* positions;  // In the tile, sorted.

  template <class Arena>
  FS_HOST_DEVICE BoolShared(Arena& arena, u32 tile_keys)
      : partials(arena.template take<u32>(3 * kWarpSize)),
        positions(arena.template take<u16>(tile_keys)) {}
};

FS_KERNEL(kBoolThreads, kBoolBlocks)
pack_bools_kernel(FS_PARAMETER BoolJob job) {
  assume_block_threads(kBoolThreads);
  const i64 row = row_offset(job.rows.source, job.row());
  const i64 step = job.rows.source.step;
  u32 count = 0;
  job.visit_tiles([&](u32 begin, u32 length, u32& word) {
    u32 keys[kWarpSize];
    load_stripe<u8>(keys, job.source.keys, row + begin * step, step, Stripe<kWarpSize>(length));
    u32 trues = 0;
    FS_UNROLL
    for (u32 i = 0; i < kWarpSize; ++i) {
      const u32 lanes = ballot(keys[i]);
      if (lane_index() == i) trues = lanes;
    }
    const u32 held = min(length - min(thread_index() * kWarpSize, length), u32(kWarpSize));
    const u32 firsts = job.descending ? trues : ~trues & u32((u64(1) << held) - 1);
    word = firsts;
    count += count_ones(firsts);
  });
  count = block_sum(count, carve_shared<BoolShared>(0u).partials);
  if (thread_index() == 0) job.counts[block_index()] = count;
}

class BoolSplit {
 public:
  FS_DEVICE explicit BoolSplit(const BoolJob& job)
      : job_(job),
        shared_(carve_shared<BoolShared>(kBoolTile)),
        row_(row_offset(job.rows.sink, job.row())) {}

  FS_DEVICE void run() {
    add_up_counts();
    job_.visit_tiles([&](u32 begin, u32 length, u32 word) {
      if (job_.sink.keys) write_values(begin, length);
      if (!job_.sink.payloads) return;
      const u32 firsts = stage(word);
      write_indices(begin, 0, firsts, earlier_firsts_);
      write_indices(begin, firsts, length - firsts, all_firsts_ + begin - earlier_firsts_);
      earlier_firsts_ += firsts;
    });
  }

 private:
  FS_DEVICE void add_up_counts() {
    const u32* counts = job_.counts + job_.row() * job_.parts.value;
    for (u32 part = thread_index(); part < job_.parts.value; part += kBoolThreads) {
      all_firsts_ += counts[part];
      if (part < job_.part()) earlier_firsts_ += counts[part];
    }
    all_firsts_ = block_sum(all_firsts_, shared_.partials + kWarpSize);
    earlier_firsts_ = block_sum(earlier_firsts_, shared_.partials + 2 * kWarpSize);
  }

  // Returns how many of the tile's keys sort first. Positions past its end come last.
  FS_DEVICE u32 stage(u32 word) const {
    const auto [before, firsts] = block_sums(count_ones(word), shared_.partials);
    const Stripe<kWarpSize> stripe(kBoolTile);
    FS_UNROLL
    for (u32 i = 0; i < kWarpSize; ++i) {
      const u32 lanes = shuffle(word, i);
      const u32 rank = shuffle(before, i) + count_ones(lanes & lower_lanes());
      const u32 position = stripe.position(i);
      shared_.positions[lanes >> lane_index() & 1 ? rank : firsts + position - rank] =
          u16(position);
    }
    sync_block();
    return firsts;
  }

  // Warps start at multiples of 32, so that they write whole sectors.
  FS_DEVICE void write_indices(u32 begin, u32 first_slot, u32 count, u32 column) const {
    with_width<u64>(job_.sink.payload_bytes, [&](auto type) {
      auto* indices = static_cast<decltype(type)*>(job_.sink.payloads) + row_ + column;
      for (int i = int(thread_index() - (u32(row_) + column) % kWarpSize); i < int(count);
           i += kBoolThreads) {
        if (i >= 0) indices[i] = decltype(type)(begin + shared_.positions[first_slot + i]);
      }
    });
  }

  FS_DEVICE void write_values(u32 begin, u32 length) const {
    u8* values = static_cast<u8*>(job_.sink.keys) + row_ + begin;
    const Stripe<kWarpSize> stripe(length);
    stripe.for_each([&](int i) {
      values[stripe.position(i)] = (begin + stripe.position(i) < all_firsts_) == job_.descending;
    });
  }

  const BoolJob& job_;
  const BoolShared shared_;
  const i64 row_;
  u32 all_firsts_ = 0;
  u32 earlier_firsts_ = 0;
};

FS_KERNEL(kBoolThreads, kBoolBlocks)
split_bools_kernel(FS_PARAMETER BoolJob job) {
  assume_block_threads(kBoolThreads);
  BoolSplit(job).run();
}

void split_bools(Queue& queue, const SortJob& sort, Workspace& workspace) {
  if (sort.gate.word) throw std::logic_error("the split of bools takes no gate");
  const u32 tiles = divide_up(u32(sort.rows.length), kBoolTile);
  const u32 part_tiles = divide_up(tiles, kMostBoolParts);
  const u32 parts = divide_up(tiles, part_tiles);
  const u32 blocks = u32(sort.rows.count) * parts;
  const BoolJob job{sort.rows,
                    bool(sort.plan.key.flip & 1),
                    Divisor::of(parts),
                    tiles,
                    part_tiles,
                    sort.source,
                    sort.sink,
                    workspace.take<u32>(sort.rows.count * tiles),
                    workspace.take<u32>(sort.rows.count * tiles * kBoolThreads)};
  enqueue<pack_bools_kernel>(queue, "pack_bools",
                             {blocks, kBoolThreads, shared_bytes<BoolShared>(0u)}, kBoolTile, job);
  enqueue<split_bools_kernel>(queue, "split_bools",
                              {blocks, kBoolThreads, shared_bytes<BoolShared>(kBoolTile)},
                              kBoolTile, job);
}

}  // namespace fastsort
