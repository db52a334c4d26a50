// Carries out a sort plan: lays out the workspace and puts each route's kernels in order.
#include "api.h"
#include "buckets.cuh"
#include "kernels/bin_segments.cuh"
#include "on_chip.cuh"
#include "sweep.cuh"

namespace fastsort {
namespace {

class SortRun {
 public:
  SortRun(Queue& queue, const SortPlan& plan, const SortArrays& arrays)
      : queue_(queue),
        plan_(plan),
        offsets_(as<void>(arrays.offsets)),
        gate_(arrays.gate),
        workspace_(as<void>(arrays.workspace)),
        rows_{plan.route == Route::kRagged ? 1 : plan.rows, plan.length, plan.source, plan.sink,
              as<u32>(arrays.shortened_length)},
        keys_(rows_.count * rows_.length),
        source_{as<void>(arrays.keys), as<void>(arrays.payloads), plan.given_payload_bytes, false},
        sink_{as<void>(arrays.sorted_keys), as<void>(arrays.sorted_payloads),
              plan.written_payload_bytes, false} {}

  size_t run() {
    switch (plan_.route) {
      case Route::kNetwork:
        enqueue_network_sort(queue_, network_job());
        break;
      case Route::kBlock:
        enqueue_block_sort(queue_, "block_rows", block_job(plan_.block));
        break;
      case Route::kSweep:
        sweep();
        break;
      case Route::kBuckets:
        buckets();
        break;
      case Route::kRagged:
        ragged();
        break;
    }
    return workspace_.used();
  }

 private:
  // Each route first takes the parts of the workspace that start at zero, so one memset serves.
  void zero_what_is_taken() { enqueue_zero(queue_, workspace_.base(), workspace_.used()); }

  void sweep() {
    SweepJob job = take_sweep_job(rows_.count, plan_.key.bytes);
    zero_what_is_taken();
    take_buffers(job, total_tiles(job.tiling));
    enqueue_sweep("histogram", "onesweep", job);
  }

  void buckets() {
    const BucketPlan& plan = plan_.buckets;
    const u32 piece_keys = capacity(plan_.block, plan_.carried_payload_bytes);
    const i64 buckets = rows_.count << plan.bucket_bits;
    const i64 most_oversized = plan.oversized_buckets;
    // Any two neighbouring pieces overfill a block, unless a thread's share or a large bucket ends.
    const i64 most_pieces = 4 * (keys_ / piece_keys + 1) + buckets / kBucketsPerThread;

    auto* state = workspace_.take<BucketState>(1);
    u32* counts = workspace_.take<u32>(buckets);
    u64* list_sizes = workspace_.take<u64>(2);
    SweepJob plain = take_sweep_job(rows_.count, plan_.key.bytes);
    SweepJob partition = take_sweep_job(rows_.count, divide_up(plan.bucket_bits, kDigitBits));
    SweepJob oversized = take_sweep_job(most_oversized, plan_.key.bytes);
    zero_what_is_taken();

    const StoredBucketMap map{
        workspace_.take<StoredBucketMap::Header>(1), workspace_.take<u32>(plan.cells),
        workspace_.take(plan.cells * plan_.key.bytes), plan.cells, plan.bucket_bits};
    const SpanList pieces = take_list(list_sizes, most_pieces);
    partition.plan.grid = plan.sweep_grid;
    partition.tiling = {rows_, {}, tile_keys(plan.sweep_grid)};
    oversized.tiling = {dense_rows(), take_long_list(list_sizes + 1, most_oversized),
                        plain.tiling.tile_keys};
    take_buffers(plain, greater(greater(total_tiles(plain.tiling), total_tiles(partition.tiling)),
                                plan.oversize_budget / plain.tiling.tile_keys + most_oversized));

    const Tiling count_tiling(rows_, {}, plan.count_grid.threads * kBucketCountItems);
    const Sample sample{gate_,       plan_.key,
                        rows_,       source_.keys,
                        plan.sample, workspace_.take(plan.sample.size * plan_.key.bytes)};
    enqueue_bucket_choice(queue_,
                          {sample, plan, count_tiling, state, map, counts, partition.histograms,
                           plain.look_back, u32(total_tiles(partition.tiling)), pieces, piece_keys,
                           oversized.tiling.list, oversized.tiling.tile_keys});

    plain.gate = {&state->route, BucketState::kPlain};
    enqueue_sweep("histogram (plain)", "onesweep (plain)", plain);

    // The partition ends in the buffer that is not part of the sink.
    const Gate accepted{&state->route, BucketState::kBuckets};
    partition.gate = accepted;
    partition.map = map;
    partition.sink = plain.near;
    partition.near = plain.far;
    partition.look_back = plain.look_back;
    enqueue_passes(queue_, "onesweep (buckets)", partition, plan_.carried_payload_bytes);

    // This goes before the finish, since its second buffer may be part of the sink.
    oversized.gate = accepted;
    oversized.source = oversized.near = plain.near;
    oversized.far = plain.far;
    oversized.look_back = plain.look_back;
    enqueue_sweep("histogram (oversized)", "onesweep (oversized)", oversized);

    enqueue_block_sort(queue_, "block_rows (buckets)",
                       {accepted, plan_.key, plan_.block, dense_rows(), pieces, plain.near, sink_,
                        plan_.carried_payload_bytes});
  }

  void ragged() {
    BinJob bins{};
    bins.offsets = offsets_;
    bins.segments = plan_.rows;
    bins.keys = keys_;
    for (int bits = 1; bits <= plan_.network.width_bits; ++bits) bins.longest[bits - 1] = 1 << bits;
    bins.longest[BinJob::kSmallBlock] = capacity(plan_.small_block, 0);
    bins.longest[BinJob::kBlock] = capacity(plan_.block, 0);
    const auto most_longer_than = [&](i64 length) {
      return lesser(plan_.rows, keys_ / (length + 1));
    };
    const i64 most_long = most_longer_than(bins.longest[BinJob::kBlock]);

    u64* list_sizes = workspace_.take<u64>(BinJob::kLists + 1);
    SweepJob long_spans = take_sweep_job(most_long, plan_.key.bytes);
    zero_what_is_taken();

    for (u32 list = 0, shorter = 0; list < BinJob::kLists; ++list) {
      if (!bins.longest[list]) continue;
      bins.lists[list] = take_list(list_sizes + list, most_longer_than(shorter));
      shorter = bins.longest[list];
    }
    bins.long_spans = long_spans.tiling.list =
        take_long_list(list_sizes + BinJob::kLists, most_long);
    bins.tile_keys = long_spans.tiling.tile_keys;
    const LaunchShape shape{u32(divide_up(plan_.rows, i64(BinJob::kThreads))), BinJob::kThreads,
                            shared_bytes<BinShared>()};
    if (plan_.offset_bytes == 8) {
      enqueue<bin_segments_kernel<i64>>(queue_, "bin_segments", shape, 0, bins);
    } else {
      enqueue<bin_segments_kernel<int>>(queue_, "bin_segments", shape, 0, bins);
    }

    // The long segments go first, since their second buffer may be part of the sink.
    if (most_long) {
      take_buffers(long_spans, keys_ / bins.tile_keys + most_long);
      enqueue_sweep("histogram", "onesweep", long_spans);
    }
    for (const int list : {BinJob::kBlock, BinJob::kSmallBlock}) {
      BlockJob job = block_job(list == BinJob::kBlock ? plan_.block : plan_.small_block);
      job.list = bins.lists[list];
      if (job.list.capacity) enqueue_block_sort(queue_, "block_rows", job);
    }
    NetworkJob short_spans = network_job();
    for (int list = 0; list < kMaxWidthBits; ++list) short_spans.lists[list] = bins.lists[list];
    enqueue_network_sort(queue_, short_spans);
  }

  NetworkJob network_job() const {
    return {gate_, plan_.key, plan_.network, rows_, {}, source_, sink_};
  }

  BlockJob block_job(const BlockPlan& plan) const {
    const int staged_bytes = plan_.given_payload_bytes ? plan_.carried_payload_bytes : 0;
    return {gate_, plan_.key, plan, rows_, {}, source_, sink_, staged_bytes};
  }

  SweepJob take_sweep_job(i64 rows, int digit_places) {
    return {gate_,
            plan_.key,
            plan_.sweep,
            {rows_, {}, tile_keys(plan_.sweep.grid)},
            source_,
            sink_,
            {},
            {},
            workspace_.take<SweepState>(1),
            take_counters(rows * digit_places),
            {},
            {}};
  }

  void enqueue_sweep(const char* histogram, const char* passes, const SweepJob& job) {
    enqueue_histogram(queue_, histogram, job);
    enqueue_passes(queue_, passes, job, plan_.carried_payload_bytes);
  }

  // The last pass reads `near` while it writes the sink, so only `far` may borrow the sink's
  // arrays.
  void take_buffers(SweepJob& job, i64 tiles) {
    job.look_back = take_counters(tiles);
    if (plan_.key.bytes > 1) job.near = take_records({}, {});
    if (plan_.key.bytes > 2) {
      job.far = take_records({sink_.keys, plan_.writes_keys ? plan_.key.bytes : 0},
                             {sink_.payloads, plan_.written_payload_bytes});
    }
  }

  struct Spare {
    void* array;
    int bytes;
  };

  Records take_records(Spare first, Spare second) {
    const auto take = [&](int bytes) -> void* {
      for (Spare* spare : {&first, &second}) {
        if (spare->bytes < bytes) continue;
        spare->bytes = 0;
        return spare->array;
      }
      return workspace_.take(keys_ * bytes);
    };
    const int payload_bytes = plan_.carried_payload_bytes;
    const bool packs = plan_.key.bytes == 4 && payload_bytes == 4;
    // Two borrowed 32-bit arrays are better than a packed one that must be allocated.
    if (packs && !(first.bytes == 4 && second.bytes == 4)) return {take(8), nullptr, 4, true};
    void* keys = take(plan_.key.bytes);
    return {keys, payload_bytes ? take(payload_bytes) : nullptr, payload_bytes, false};
  }

  Counters take_counters(i64 sets) {
    const bool wide = plan_.sweep.wide_counters;
    return {workspace_.take(sets * kRadix * (wide ? 8 : 4)), wide};
  }

  SpanList take_list(u64* size, i64 capacity) {
    return {workspace_.take<u64>(capacity), size, u64(capacity)};
  }

  LongSpanList take_long_list(u64* size, i64 capacity) {
    return {workspace_.take<LongSpan>(capacity), size, u32(capacity)};
  }

  EqualRows dense_rows() const { return {rows_.count, rows_.length, rows_.sink, rows_.sink}; }

  static i64 total_tiles(const Tiling& tiling) { return tiling.equal.count * tiling.tiles_per_row; }

  u32 tile_keys(Grid grid) const {
    return grid.threads * sweep_items(plan_.key.bytes, plan_.carried_payload_bytes);
  }

  u32 capacity(const BlockPlan& plan, int staged_bytes) const {
    return block_footprint(plan_.key.bytes, staged_bytes, plan.grid.threads).keys;
  }

  Queue& queue_;
  const SortPlan& plan_;
  const void* offsets_;
  const Gate gate_;
  Workspace workspace_;
  const EqualRows rows_;
  const i64 keys_;
  const Records source_;
  const Records sink_;
};

}  // namespace

size_t sort(Queue& queue, const SortPlan& plan, const SortArrays& arrays) {
  return SortRun(queue, plan, arrays).run();
}

}  // namespace fastsort
