// Launches the on-chip sorts and the transpose.
#include "routes/rows/route.h"

#include <algorithm>

#include "routes/rows/api.h"
#include "routes/rows/block_rows.cuh"
#include "routes/rows/network_rows.cuh"
#include "routes/rows/transpose.cuh"

namespace fastsort {

Footprint block_footprint(int key_bytes, int staged_payload_bytes, u32 threads) {
  return with_word_type(key_bytes, [&](auto word) {
    using Word = decltype(word);
    return Footprint{threads * RowSorter<Word>::kItems,
                     shared_bytes<BlockShared<Word>>(threads, staged_payload_bytes)};
  });
}

void sort_by_block(Queue& queue, const SortJob& sort, Grid grid, SpanList list) {
  const SortPlan& plan = sort.plan;
  const int staged_bytes = plan.given_payload_bytes ? plan.carried_payload_bytes : 0;
  const BlockJob job{sort.gate,   plan.key,  grid,         sort.rows,  list,
                     sort.source, sort.sink, staged_bytes, sort.wanted};
  const Footprint row = block_footprint(job.key.bytes, staged_bytes, grid.threads);
  with_word_type(job.key.bytes, [&](auto word) {
    enqueue<block_rows_kernel<decltype(word)>>(
        queue, "block_rows", {grid.blocks, grid.threads, row.shared_bytes}, row.keys, job);
  });
}

void sort_by_network(Queue& queue, const SortJob& sort, const SpanList* list_for_each_width) {
  const SortPlan& plan = sort.plan;
  NetworkJob job{sort.gate, plan.key,    plan.network, sort.rows,
                 {},        sort.source, sort.sink,    sort.wanted};
  if (list_for_each_width) std::copy_n(list_for_each_width, kMaxWidthBits, job.lists);
  with_word_type(job.key.bytes, [&](auto word) {
    using Word = decltype(word);
    const u32 most_rows = RowTile{least_width_bits(job)}.rows();
    const LaunchShape shape{job.plan.blocks, RowTile::kThreads,
                            shared_bytes<NetworkShared<Word>>(most_rows)};
    enqueue<network_rows_kernel<Word>>(queue, "network_rows", shape, RowTile::kSlots, job);
  });
}

void transpose(Queue& queue, const TransposePlan& plan, Address source, int source_bytes,
               Address sink, int sink_bytes) {
  const RowTile tile{plan.width_bits};
  const TransposeJob job{{plan.rows, plan.length, plan.source, plan.sink},
                         tile,
                         as<void>(source),
                         as<void>(sink),
                         source_bytes,
                         sink_bytes};
  const i64 blocks =
      divide_up(plan.rows, i64(tile.rows())) * divide_up(plan.length, i64(tile.width()));
  with_word_type(source_bytes, [&](auto word) {
    using Word = decltype(word);
    const LaunchShape shape{u32(blocks), RowTile::kThreads,
                            shared_bytes<TransposeShared<Word>>(tile)};
    enqueue<transpose_kernel<Word>>(queue, "transpose", shape, RowTile::kSlots, job);
  });
}

}  // namespace fastsort
