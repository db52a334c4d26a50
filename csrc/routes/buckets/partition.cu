// Sorts each tile of a level by bucket, and notes where its runs begin.
#include "core/keys.cuh"
#include "routes/buckets/gather.cuh"
#include "routes/buckets/splitters.cuh"

namespace fastsort::buckets {

// The padding spreads the lanes' parts of a long run over the banks.
FS_HOST_DEVICE u32 padded(u32 slot) { return slot + slot / kWarpSize; }

template <class Item, bool kFirstLevel>
struct PartitionShared {
  static constexpr bool kRelative = kFirstLevel && Stored<Item>::kHasIndex;
  using Staged = EntryArrays<Stored<Item>, !kFirstLevel>;
  static constexpr int kItems = kTileItems<Item>;

  Task* task;
  Staged staged;
  Gather<Item, kItems> gather;
  Bins bins;
  Splitters<typename Item::Word> splitters;

  template <class Arena>
  FS_HOST_DEVICE explicit PartitionShared(Arena& arena)
      : task(arena.template take<Task>(1)),
        staged(Staged::take(arena.overlay(), padded(kTileThreads * kItems + kWarpSize))),
        gather(arena.rewind(), kTileThreads),
        bins(arena.rewind(), kTileThreads),
        splitters(arena) {}
};

template <class Item, bool kFirstLevel>
class PartitionBlock {
  using Word = typename Item::Word;
  using Value = typename Item::Value;
  using Shared = PartitionShared<Item, kFirstLevel>;
  static constexpr int kItems = Shared::kItems;
  static constexpr bool kKeepsOrder = Item::kHasValue;
  static constexpr u32 kTileKeys = kTileThreads * kItems;
  using OwnStripe = Stripe<kItems>;

 public:
  FS_DEVICE PartitionBlock(const Job& job, const Shared& shared)
      : job_(job),
        level_(job.level),
        shared_(shared),
        task_(*shared.task),
        segment_(task_.segment) {}

  FS_DEVICE void run() {
    if (tile() >= segment_.tiles) return;
    if constexpr (kFirstLevel) {
      read_input();
    } else {
      gather_runs();
    }
    count_buckets();
    shared_.bins.scan(begin() - base());
    write_offsets();
    sync_block();
    stage();
    write_tile();
    if (job_.next.segments) write_sample();
  }

 private:
  // These are worked out afresh after each barrier, which leaves the registers to the keys.
  FS_DEVICE u32 tile() const { return block_index() - segment_.first_tile; }
  FS_DEVICE u32 base() const { return segment_.begin / kWarpSize * kWarpSize + tile() * kTileKeys; }
  FS_DEVICE u32 begin() const { return max(base(), segment_.begin); }
  FS_DEVICE u32 end() const { return min(base() + kTileKeys, segment_.end); }
  FS_DEVICE u32 keys() const { return end() - begin(); }
  FS_DEVICE OwnStripe own_stripe() const { return OwnStripe(keys()); }

  FS_DEVICE void read_input() {
    const OwnStripe stripe = own_stripe();
    const i64 step = job_.rows.source.step;
    const i64 row =
        job_.list.spans ? segment_.begin * step : row_offset(job_.rows.source, segment_.number);
    Word keys[kItems];
    load_stripe<Word>(keys, job_.source.keys, row + i64(begin() - segment_.begin) * step, step,
                      stripe);
    if constexpr (Item::kHasValue) {
      Value values[kItems];
      with_width<Value>(job_.source.payload_bytes, [&](auto type) {
        load_stripe<decltype(type)>(values, job_.source.payloads, begin(), 1, stripe);
      });
      FS_UNROLL
      for (int i = 0; i < kItems; ++i) items_[i].value = values[i];
    }
    prepare_tables();

    const KeyOrder<Word> order(job_.key, sizeof(Word));
    if (order.is_float()) {
      bool survive = true;
      FS_UNROLL
      for (const Word key : keys) survive &= order.survives(key);
      if (ballot(!survive) && lane_index() == 0) store_relaxed(&job_.state->lost_bits, 1u);
    }
    order.apply(keys);
    FS_UNROLL
    for (int i = 0; i < kItems; ++i) items_[i].key = keys[i];
  }

  FS_DEVICE void gather_runs() {
    const Column& source = segment_.source;
    const u32 first = task_.first_source_tile;
    const Column column{task_.source_tiles - first, source.begins + first, source.ends + first,
                        source.tile_begin + first * kTileKeys};
    shared_.gather.map(job_, column, task_.skipped, [](const Run&, u32) {});
    sync_block();
    shared_.gather.load(items_, job_.previous.output, keys(), [&] {
      sync_block();
      prepare_tables();
    });
  }

  // While the keys are on their way.
  FS_DEVICE void prepare_tables() const {
    shared_.bins.clear();
    shared_.splitters.load(level_, segment_);
    sync_block();
  }

  // Each bucket has as many bins as there is room for, up to one for each lane. Lanes then seldom
  // meet in a bank, even if all their keys go to one bucket.
  FS_DEVICE u32 lane_bits() const {
    return segment_.buckets < Bins::size() / 32 ? 5 : segment_.buckets < Bins::size() / 16 ? 4 : 3;
  }
  FS_DEVICE u32 bucket_bins() const { return kKeepsOrder ? kBinsInOrder : 1u << lane_bits(); }
  FS_DEVICE u32 buckets_before(u32 bin) const {
    return kKeepsOrder ? divide_up(bin, kBinsInOrder) : (bin + bucket_bins() - 1) >> lane_bits();
  }

  // Items past the end get one more bucket.
  FS_DEVICE void count_buckets() {
    const OwnStripe stripe = own_stripe();
    if (stripe.warp_keys > 0) {
      const u32 first = begin() + stripe.first;
      shared_.splitters.classify(items_, slots_, segment_, [&](int i) {
        if constexpr (!Item::kHasIndex) {
          return spread(block_index() * kTileThreads + thread_index());
        } else {
          return kFirstLevel ? first + i * kWarpSize : items_[i].index;
        }
      });
      stripe.for_spare([&](int i) { slots_[i] = segment_.buckets * Cell::kSplitter; });
      const u32 bins = bucket_bins();
      const u32 own_bin = (kKeepsOrder ? warp_index() : lane_index() & (bins - 1)) * Bins::kBytes;
      FS_UNROLL
      for (u32& slot : slots_) {
        slot = multiply_add(slot, bins, own_bin);
        shared_.bins.count(slot);
      }
    } else {
      FS_UNROLL
      for (u32& slot : slots_) slot = 0;
    }
  }

  // Each thread notes the buckets that begin among the bins that it has scanned.
  FS_DEVICE void write_offsets() const {
    const u32 first_bin = thread_index() * Bins::kPerThread;
    const u32 end = min(buckets_before(first_bin + Bins::kPerThread), segment_.buckets + 1);
    FS_NO_UNROLL
    for (u32 bucket = buckets_before(first_bin); bucket < end; ++bucket) {
      level_.offsets[segment_.offsets + bucket * segment_.tiles + tile()] =
          u16(shared_.bins.first_slot(bucket * bucket_bins() * Bins::kBytes));
    }
  }

  FS_DEVICE u32 take_slot(u32 bin) const {
    if constexpr (!kKeepsOrder) return shared_.bins.take_slot(bin);
    // The bins of one warp are an odd number apart, so nine bits tell them apart.
    static_assert(kMostBucketsInOrder < 2 * kRadix && kBinsInOrder % 2);
    const u32 number = bin / Bins::kBytes;
    const u32 high = ballot(number & kRadix);
    return shared_.bins.take_slot(bin, match_byte(number) & (number & kRadix ? high : ~high));
  }

  FS_DEVICE void stage() {
    const OwnStripe stripe = own_stripe();
    stripe.for_all([&](int i) { slots_[i] = take_slot(slots_[i]); });
    sync_block();
    const u32 first = begin() + stripe.first;
    stripe.for_all([&](int i) {
      if constexpr (Shared::kRelative) items_[i].index = first + i * kWarpSize;
      if constexpr (kKeepsOrder) {
        shared_.staged.put(padded(slots_[i]), {items_[i].key, {}, items_[i].value});
      } else {
        shared_.staged.put(padded(slots_[i]), items_[i]);
      }
    });
    sync_block();
  }

  FS_DEVICE void write_tile() const {
    const Buffer& output = level_.output;
    const u32 origin = base();
    const OutputStripe<kItems> stripe(begin() - origin, end() - origin);
    if (stripe.warp_keys <= 0) return;
    const auto slot = [first = padded(stripe.first)](int i) {
      return first + padded(i * kWarpSize);
    };
    const auto copy = [&](void* array, const auto* staged) {
      using Element = std::decay_t<decltype(*staged)>;
      if constexpr (kIsPayload<Element>) {
        stripe.store(static_cast<Element*>(array) + origin, [&](int i) { return staged[slot(i)]; });
      }
    };
    const auto& staged = shared_.staged;
    copy(output.keys, staged.first);
    if constexpr (Shared::kRelative) {
      stripe.store(output.distances + origin,
                   [&](int i) { return staged.second[slot(i)] - (origin + stripe.position(i)); });
    } else {
      copy(output.others, staged.second);
    }
  }

  // Drawn from the output later, each sample would cost a trip to memory for each of its fields.
  FS_DEVICE void write_sample() const {
    const Strata strata = job_.next.strata;
    FS_NO_UNROLL
    for (u32 number = strata.size.floor(begin()) + thread_index();
         number < strata.size.ceiling(end()); number += block_threads()) {
      const u32 position = strata.position(number);
      if (position < begin() || position >= end()) continue;
      const Stored<Item> item = shared_.staged.get(padded(position - base()));
      u32 tie = kKeepsOrder ? position : spread(number);
      if constexpr (Stored<Item>::kHasIndex) tie = item.index;
      job_.next.sample.entries<IndexedKey<Word>>().put(number, {item.key, tie, {}});
    }
  }

  const Job& job_;
  const Level& level_;
  const Shared& shared_;
  const Task& task_;
  const Task::Segment& segment_;
  Item items_[kItems];
  u32 slots_[kItems];  // Each key's bucket, then its bin, then its slot.
};

template <class Item, bool kFirstLevel>
FS_KERNEL(kTileThreads, kTileBlocks)
partition_kernel(FS_PARAMETER Job job) {
  if (is_closed({&job.state->buckets, 1})) return;
  assume_block_threads(kTileThreads);
  const Level& level = job.level;
  const auto shared = carve_shared<PartitionShared<Item, kFirstLevel>>();
  fetch_work(shared.task,
             level.tasks + block_index() / (kFirstLevel ? max(level.tiles_per_row, 1u) : 1));
  PartitionBlock<Item, kFirstLevel>(job, shared).run();
}

u32 most_buckets(EntryType type) { return type.value_bytes ? kMostBucketsInOrder : kMostBuckets; }

Footprint partition_footprint(EntryType type) {
  Footprint tile{};
  with_entry_type(type, [&](auto item) {
    using Shared = PartitionShared<decltype(item), false>;
    tile = {kTileThreads * Shared::kItems, shared_bytes<Shared>()};
  });
  return tile;
}

void enqueue_partition(Queue& queue, const Job& job) {
  const Footprint tile = partition_footprint(job.plan.entry);
  const LaunchShape shape{job.level.tiles, kTileThreads, tile.shared_bytes};
  with_entry_type(job.plan.entry, [&](auto item) {
    if (job.is_first_level()) {
      enqueue<partition_kernel<decltype(item), true>>(queue, "partition", shape, tile.keys, job);
    } else {
      enqueue<partition_kernel<decltype(item), false>>(queue, "partition", shape, tile.keys, job);
    }
  });
}

}  // namespace fastsort::buckets
