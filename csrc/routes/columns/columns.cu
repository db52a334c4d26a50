// Launches the kernels that pack columns and move payloads.
#include <algorithm>
#include <stdexcept>

#include "routes/columns/api.h"
#include "routes/columns/gather.cuh"
#include "routes/columns/pack.cuh"
#include "routes/columns/pairs.cuh"

namespace fastsort {
namespace {

ColumnsJob columns_job(const std::vector<Column>& columns, i64 length, int word,
                       const PackArrays& arrays) {
  if (columns.size() > kMaxColumns) throw std::length_error("too many columns for one launch");
  ColumnsJob job{{}, int(columns.size()), length, word, arrays};
  std::copy(columns.begin(), columns.end(), job.columns);
  return job;
}

LaunchShape columns_shape(u32 blocks) {
  return {blocks, kPackThreads, shared_bytes<RangesShared>()};
}

}  // namespace

void measure_columns(Queue& queue, const std::vector<Column>& columns, i64 length, Address ranges,
                     u32 blocks) {
  const ColumnsJob job = columns_job(columns, length, 0, {ranges, 0, 0, 0, 0, 0});
  enqueue_zero(queue, as<void>(ranges), 2 * columns.size() * sizeof(u64));
  enqueue<measure_columns_kernel<ColumnsJob>>(queue, "measure_columns", columns_shape(blocks),
                                              kPackTile, job);
}

void pack_columns(Queue& queue, const std::vector<Column>& columns, i64 length, int word,
                  const PackArrays& arrays, u32 blocks) {
  enqueue<pack_columns_kernel<ColumnsJob>>(queue, "pack_columns", columns_shape(blocks), kPackTile,
                                           columns_job(columns, length, word, arrays));
}

void rank_rows(Queue& queue, const PairsJob& job) {
  const u32 pairs = job.rows * job.rows;
  enqueue_zero(queue, as<void>(job.verdicts), pairs * sizeof(Verdict));
  enqueue<compare_rows_kernel<PairsJob>>(queue, "compare_rows",
                                         {pairs * job.parts, kPackThreads, 0}, kPackTile, job);
  enqueue<rank_rows_kernel<PairsJob>>(queue, "rank_rows", {job.rows, kWarpSize, 0}, 0, job);
}

void gather(Queue& queue, const std::vector<GatherArray>& arrays, Address order, int index_bytes,
            i64 rows, u32 blocks) {
  for (size_t first = 0; first < arrays.size(); first += GatherJob::kMaxArrays) {
    GatherJob job{
        {}, int(min<size_t>(arrays.size() - first, GatherJob::kMaxArrays)), as<void>(order), rows};
    std::copy_n(arrays.begin() + first, job.count, job.arrays);
    with_word_type(index_bytes, [&](auto index) {
      enqueue<gather_kernel<decltype(index)>>(queue, "gather", {blocks, kGatherThreads, 0},
                                              kGatherTile, job);
    });
  }
}

}  // namespace fastsort
