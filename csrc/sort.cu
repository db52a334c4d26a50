// Carries out a sort plan: lays out the workspace and puts each route's kernels in order.
#include "api.h"
#include "routes/buckets/route.h"
#include "routes/onesweep/job.cuh"
#include "routes/rows/job.cuh"
#include "routes/segments/bin_segments.cuh"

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
        enqueue_block_sort(queue_, block_job(plan_.block));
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
    SweepJob job = take_sweep_job(rows_.count);
    zero_what_is_taken();
    take_buffers(job, total_tiles(job.tiling));
    enqueue_sweep(job);
  }

  void buckets() {
    buckets::Route route(gate_, plan_, rows_, source_, sink_, workspace_);
    SweepJob plain = take_sweep_job(rows_.count);
    zero_what_is_taken();

    Workspace reused = workspace_;
    route.enqueue(queue_, reused);
    plain.gate = route.declined();
    take_buffers(plain, total_tiles(plain.tiling));
    enqueue_sweep(plain);
    if (reused.used() > workspace_.used()) workspace_ = reused;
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
    SweepJob long_spans = take_sweep_job(most_long);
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
      enqueue_sweep(long_spans);
    }
    for (const int list : {BinJob::kBlock, BinJob::kSmallBlock}) {
      BlockJob job = block_job(list == BinJob::kBlock ? plan_.block : plan_.small_block);
      job.list = bins.lists[list];
      if (job.list.capacity) enqueue_block_sort(queue_, job);
    }
    NetworkJob short_spans = network_job();
    for (int list = 0; list < kMaxWidthBits; ++list) short_spans.lists[list] = bins.lists[list];
    enqueue_network_sort(queue_, short_spans);
  }

  NetworkJob network_job() const {
    return {gate_, plan_.key, plan_.network, rows_, {}, source_, sink_};
  }

  BlockJob block_job(Grid grid) const {
    const int staged_bytes = plan_.given_payload_bytes ? plan_.carried_payload_bytes : 0;
    return {gate_, plan_.key, grid, rows_, {}, source_, sink_, staged_bytes};
  }

  SweepJob take_sweep_job(i64 rows) {
    return {gate_,
            plan_.key,
            plan_.sweep,
            {rows_, {}, tile_keys(plan_.sweep.grid)},
            source_,
            sink_,
            {},
            {},
            workspace_.take<SweepState>(1),
            take_counters(rows * plan_.key.bytes),
            {}};
  }

  void enqueue_sweep(const SweepJob& job) {
    enqueue_histogram(queue_, job);
    enqueue_passes(queue_, job, plan_.carried_payload_bytes);
  }

  // The last pass reads `near` while it writes the sink, so only `far` may borrow the sink's
  // arrays.
  void take_buffers(SweepJob& job, i64 tiles) {
    job.look_back = take_counters(tiles);
    if (plan_.key.bytes > 1) job.near = take_records(Lender(keys_), true);
    if (plan_.key.bytes > 2) {
      // Two borrowed 32-bit arrays are better than a packed one that must be allocated.
      const int key_bytes = plan_.writes_keys ? plan_.key.bytes : 0;
      const bool may_pack = key_bytes != 4 || sink_.payload_bytes != 4;
      job.far = take_records(
          Lender(keys_, {sink_.keys, key_bytes}, {sink_.payloads, sink_.payload_bytes}), may_pack);
    }
  }

  Records take_records(Lender lender, bool may_pack) {
    const int payload_bytes = plan_.carried_payload_bytes;
    if (may_pack && plan_.key.bytes == 4 && payload_bytes == 4) {
      return {lender.take(8, workspace_), nullptr, 4, true};
    }
    void* keys = lender.take(plan_.key.bytes, workspace_);
    return {keys, payload_bytes ? lender.take(payload_bytes, workspace_) : nullptr, payload_bytes,
            false};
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

  static i64 total_tiles(const Tiling& tiling) { return tiling.equal.count * tiling.tiles_per_row; }

  u32 tile_keys(Grid grid) const {
    return grid.threads * sweep_items(plan_.key.bytes, plan_.carried_payload_bytes);
  }

  u32 capacity(Grid grid, int staged_bytes) const {
    return block_footprint(plan_.key.bytes, staged_bytes, grid.threads).keys;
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
