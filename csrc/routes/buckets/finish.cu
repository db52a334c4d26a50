// Gathers each group of the last level's buckets, sorts it on chip and writes the outputs.
#include "block/sort.cuh"
#include "core/keys.cuh"
#include "routes/buckets/gather.cuh"
#include "routes/buckets/narrowing.cuh"

namespace fastsort::buckets {

// The buckets of a group that the block holds.
struct Piece {
  u32 begin;
  u32 length;
};

template <class Item>
struct FinishShared {
  static constexpr int kItems = kPieceItems<Item>;
  // Values wait in shared memory, and an entry's index is then its position there.
  template <class Word>
  using Sorter = BlockSorter<Entry<Word, typename Item::Index, None>, kItems>;

  Group* group;
  Piece* piece;
  typename Item::Value* values;
  NarrowingSearch narrowing;
  Sorter<u32> narrow_sorter;  // Lies over the other, which is no smaller.
  Sorter<typename Item::Word> sorter;
  Gather<Item, kItems> gather;

  template <class Arena>
  FS_HOST_DEVICE explicit FinishShared(Arena& arena)
      : group(arena.template take<Group>(1)),
        piece(arena.template take<Piece>(1)),
        values(arena.template take<typename Item::Value>(Item::kHasValue ? kFinishThreads * kItems
                                                                         : 0)),
        narrowing(arena),
        narrow_sorter([](Arena copy) { return Sorter<u32>(copy, kFinishThreads); }(arena)),
        sorter(arena, kFinishThreads),
        gather(arena, kFinishThreads) {}
};

template <class Item>
class FinishBlock {
  using Word = typename Item::Word;
  using Sorted = Entry<Word, typename Item::Index, None>;
  using Shared = FinishShared<Item>;
  static constexpr int kItems = kPieceItems<Item>;
  // The rest lets the outputs be written from a multiple of 32.
  static constexpr u32 kCapacity = kFinishThreads * kItems - kWarpSize;

 public:
  FS_DEVICE FinishBlock(const Job& job, const Shared& shared)
      : job_(job), shared_(shared), piece_(*shared.piece), order_(job.key, sizeof(Word)) {}

  // A group that sampling has left too large goes a bucket at a time.
  FS_DEVICE void run(const Group& group) {
    u32 buckets = group.buckets;
    FS_NO_UNROLL
    for (u32 first = 0; first < group.buckets;) {
      if (sort(job_.column_of(group, first, buckets))) {
        first += buckets;
      } else if (buckets > 1) {
        buckets = 1;
      } else {
        return job_.state->open_sort(true);
      }
      if (first < group.buckets) sync_block();
    }
  }

 private:
  // Returns false if the buckets do not fit.
  FS_DEVICE bool sort(const Column& column) {
    if (thread_index() == 0) piece_.begin = column.tile_begin;
    shared_.gather.map(job_, column, 0, [&](const Run& run, u32 keys_before) {
      // What precedes a run in its tile precedes the piece in the segment.
      const u32 earlier_keys = warp_sum(run.offset);
      if (lane_index() == 0) atomic_add(&piece_.begin, earlier_keys);
      if (run.tile + 1 == column.tiles) piece_.length = keys_before + run.keys;
    });
    sync_block();
    const u32 length = piece_.length;
    if (length > kCapacity) return false;
    if (!destination().length) return true;

    Item items[kItems];
    shared_.gather.load(items, job_.previous.output, length, [] {});
    if constexpr (Item::kHasValue) {
      const Stripe<kItems> stripe(length);
      stripe.for_all([&](int i) { shared_.values[stripe.position(i)] = items[i].value; });
    }
    if constexpr (sizeof(Word) == 8) {
      if (sort_narrowed(items)) return true;
    }
    sort_keys(shared_.sorter, items, [](Word key) { return key; });
    write([&](u32 slot) { return shared_.sorter.at(slot); });
    return true;
  }

  // Returns false if the keys need their 64 bits.
  FS_DEVICE bool sort_narrowed(const Item (&items)[kItems]) const {
    const u64 any_key =
        static_cast<const u64*>(job_.previous.output.keys)[shared_.gather.first_place()];
    Narrowing narrowing;
    if (!shared_.narrowing.run(items, Stripe<kItems>(piece_.length), any_key, narrowing))
      return false;
    sort_keys(shared_.narrow_sorter, items, [&](u64 key) { return narrowing.narrow(key); });
    write([&, found = shared_.narrowing.found()](u32 slot) {
      const auto item = shared_.narrow_sorter.at(slot);
      return Sorted{found.widen(item.key), item.index, {}};
    });
    return true;
  }

  template <class Sorter, class Convert>
  FS_DEVICE void sort_keys(const Sorter& sorter, const Item (&items)[kItems],
                           Convert convert) const {
    decltype(sorter.at(0)) entries[kItems];
    FS_UNROLL
    for (int i = 0; i < kItems; ++i) {
      entries[i] = {convert(items[i].key), items[i].index, {}};
      if constexpr (Item::kHasValue) entries[i].index = Stripe<kItems>(0).position(i);
    }
    sorter.sort(entries, piece_.length);
  }

  template <class SortedAt>
  FS_DEVICE void write(SortedAt sorted_at) const {
    write_outputs(sorted_at);
    if constexpr (Stored<Item>::kHasIndex) {
      if (job_.sink.keys && order_.is_float() && job_.state->lost_bits) restore_bits(sorted_at);
    }
  }

  template <class SortedAt>
  FS_DEVICE void write_outputs(SortedAt sorted_at) const {
    const auto [begin, length] = destination();
    const u32 first = begin % kWarpSize;
    const u32 origin = begin - first;
    const OutputStripe<kItems> stripe(first, first + length);
    if (stripe.warp_keys <= 0) return;
    Sorted items[kItems];
    FS_UNROLL
    for (int i = 0; i < kItems; ++i) {
      items[i] = sorted_at((i ? stripe.position(i) : max(stripe.first, first)) - first);
    }
    if constexpr (!Item::kHasValue) {
      if (job_.run_hints) hint_at_runs(items, stripe, sorted_at);
    }

    const Records& sink = job_.sink;
    if constexpr (Item::kHasIndex) {
      if (sink.payloads) {
        const u32 row_begin = row() * u32(job_.rows.length);
        with_width<u64>(sink.payload_bytes, [&](auto type) {
          stripe.store(static_cast<decltype(type)*>(sink.payloads) + origin, [&](int i) {
            if constexpr (Item::kHasValue) {
              return shared_.values[min(items[i].index, kCapacity)];
            } else {
              return items[i].index - row_begin;
            }
          });
        });
      }
      if (!sink.keys) return;
    }
    Word* keys = static_cast<Word*>(sink.keys) + origin;
    if (!order_.is_float()) {
      return stripe.store(keys, [&](int i) { return order_.of_integer(items[i].key); });
    }
    stripe.store(keys, [&](int i) { return order_.bits_of(items[i].key); });
  }

  template <class SortedAt>
  FS_DEVICE void hint_at_runs(const Sorted (&items)[kItems], OutputStripe<kItems> stripe,
                              SortedAt sorted_at) const {
    const u32 first_slice = piece_.begin / kWarpSize + warp_index() * kItems;
    const int previous = int(first_slice * kWarpSize + lane_index() - piece_.begin) - 1;
    u32 starts = bits_where<kItems>([&](int i) {
      return items[i].key != sorted_at(i ? previous + i * kWarpSize : max(previous, 0)).key;
    });
    if (order_.is_float())
      starts |= bits_where<kItems>([&](int i) { return order_.is_nan(items[i].key); });
    if (previous == -1) {
      RunHint::add_seam(job_.run_hints, piece_.begin);
      starts &= ~1u;
    }
    RunHint::add<kItems>(job_.run_hints, first_slice,
                         stripe.held_items() & ~u32(!stripe.holds_first_item), starts);
  }

  // Zeros and NaNs come from the input again.
  template <class SortedAt>
  FS_DEVICE void restore_bits(SortedAt sorted_at) const {
    sync_block();
    const Row input = job_.rows.at(row());
    const auto [begin, length] = destination();
    Word* keys = static_cast<Word*>(job_.sink.keys) + begin;
    for (u32 slot = thread_index(); slot < length; slot += kFinishThreads) {
      const Sorted item = sorted_at(slot);
      if (!order_.is_ambiguous(item.key)) continue;
      const i64 at = input.source + (item.index - input.sink) * job_.rows.source.step;
      keys[slot] = static_cast<const Word*>(job_.source.keys)[at];
    }
  }

  // The piece's part of the outputs.
  FS_DEVICE Piece destination() const {
    const u32 dropped = u32(job_.rows.dropped);
    if (!dropped) return piece_;
    const u32 end = (row() + 1) * u32(job_.rows.length) - dropped;
    return {piece_.begin - row() * dropped, min(piece_.length, end - min(piece_.begin, end))};
  }

  FS_DEVICE u32 row() const {
    return job_.rows.count == 1 ? 0 : piece_.begin / u32(job_.rows.length);
  }

  const Job& job_;
  const Shared& shared_;
  Piece& piece_;
  const KeyOrder<Word> order_;
};

template <class Item>
FS_KERNEL(kFinishThreads, kFinishBlocks)
finish_kernel(FS_PARAMETER Job job) {
  if (is_closed({&job.state->buckets, 1})) return;
  assume_block_threads(kFinishThreads);
  const auto shared = carve_shared<FinishShared<Item>>();
  // Last first, since what the level wrote last is still in L2.
  fetch_work(shared.group, job.previous.groups + (grid_blocks() - 1 - block_index()));
  FinishBlock<Item>(job, shared).run(*shared.group);
}

Footprint finish_footprint(EntryType type) {
  Footprint piece{};
  with_entry_type(type, [&](auto item) {
    using Item = decltype(item);
    piece = {kFinishThreads * kPieceItems<Item>, shared_bytes<FinishShared<Item>>()};
  });
  return piece;
}

void enqueue_finish(Queue& queue, const Job& job) {
  const Footprint piece = finish_footprint(job.plan.entry);
  const LaunchShape shape{job.previous.group_slots, kFinishThreads, piece.shared_bytes};
  with_entry_type(job.plan.entry, [&](auto item) {
    enqueue<finish_kernel<decltype(item)>>(queue, "finish", shape, piece.keys, job);
  });
}

}  // namespace fastsort::buckets
