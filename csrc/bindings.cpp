// The Python module: addresses, sizes, plans and a stream. It knows nothing of torch.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <map>

#include "core/runtime.cuh"
#include "routes/buckets/api.h"
#include "routes/columns/api.h"
#include "routes/groups/api.h"
#include "routes/onesweep/api.h"
#include "routes/rows/api.h"
#include "routes/select/api.h"
#include "routes/two_pass/api.h"
#include "routes/unique/api.h"
#include "sort.h"
#include "struct_caster.h"
#include "tuning.cuh"

#ifdef FASTSORT_EMULATOR
#include "emulator_bindings.h"
#endif

template <>
struct pybind11::detail::type_caster<fastsort::Route> {
  using Route = fastsort::Route;
  PYBIND11_TYPE_CASTER(Route, const_name("SortRoute"));
  bool load(handle member, bool) {
    static const std::map<std::string, Route> kRoutes{
        {"NETWORK", Route::kNetwork},        {"BLOCK", Route::kBlock},
        {"SLICES", Route::kSlices},          {"SWEEP", Route::kSweep},
        {"TWO_PASS", Route::kTwoPass},       {"BOOLS", Route::kBools},
        {"BUCKETS", Route::kBuckets},        {"RAGGED", Route::kRagged},
        {"WARP_SELECT", Route::kWarpSelect}, {"BLOCK_SELECT", Route::kBlockSelect}};
    const auto found = kRoutes.find(member.attr("name").cast<std::string>());
    if (found != kRoutes.end()) value = found->second;
    return found != kRoutes.end();
  }
};

// The named tuples are in backends/cuda/plan/structs.py.
FS_FROM_NAMED_TUPLE(KeyType, bytes, infinity, flip)
FS_FROM_NAMED_TUPLE(Layout, inner, outer_stride, inner_stride, step, group_bits)
FS_FROM_NAMED_TUPLE(Grid, blocks, threads)
FS_FROM_NAMED_TUPLE(SweepPlan, grid, histogram_blocks, wide_counters)
FS_FROM_NAMED_TUPLE(NetworkPlan, blocks, width_bits)
FS_FROM_NAMED_TUPLE(SamplePlan, size, slots)
FS_FROM_NAMED_TUPLE(EntryType, key_bytes, has_index, value_bytes)
FS_FROM_NAMED_TUPLE(LevelPlan, bucket_keys, most_buckets, most_cells, group_buckets, sample_stride,
                    choose_threads)
FS_FROM_NAMED_TUPLE(BucketPlan, entry, plain_passes, streaming_blocks, first, middle, last)
FS_FROM_NAMED_TUPLE(Selection, first, count, median, skips_nans)
FS_FROM_NAMED_TUPLE(SelectPlan, parts, threads, samples, minimum, groups, margin, chunk_keys,
                    long_list, short_list)
FS_FROM_NAMED_TUPLE(SortPlan, route, key, writes_keys, given_payload_bytes, carried_payload_bytes,
                    written_payload_bytes, rows, length, offset_bytes, source, sink, selection,
                    network, small_block, block, sweep, buckets, select)
FS_FROM_NAMED_TUPLE(TransposePlan, rows, length, source, sink, width_bits)
FS_FROM_NAMED_TUPLE(Gate, word, open_value, length)
FS_FROM_NAMED_TUPLE(GatherArray, source, sink, source_row_stride, words, word_bytes)
FS_FROM_NAMED_TUPLE(Column, keys, step, key)
FS_FROM_NAMED_TUPLE(PackArrays, ranges, words, needed, order, order_copy, order_copy_bytes)
FS_FROM_NAMED_TUPLE(PairsJob, first_row, row_stride, rows, width, parts, verdicts, ranks)
FS_FROM_NAMED_TUPLE(GroupJob, ids, length, size, blocks, narrow_ids, narrow_bytes, counts, order,
                    offsets, index_bytes)
FS_FROM_NAMED_TUPLE(TallyPlan, column, entries, first_positions, blocks)
FS_FROM_NAMED_TUPLE(ThinPlan, column, length, gate, sample, least_copies, blocks, workspace,
                    thinned)
FS_FROM_NAMED_TUPLE(RunSearch, column, length, shortened_length, tally, blocks, has_hints,
                    finds_counts, workspace)
FS_FROM_NAMED_TUPLE(RunArrays, size, fill, total, values, counts, first_positions, inverse, order,
                    order_bytes, marks)
FS_FROM_NAMED_TUPLE(InvertPlan, length, gate, tile_bits, window_bits, part_bits, workspace, order)

namespace py = pybind11;
using namespace fastsort;

namespace {

// A plan that has crossed from Python once, so that each call passes addresses alone.
struct Sorter {
  SortPlan plan;
  size_t workspace_bytes;

  explicit Sorter(const SortPlan& given) : plan(given) {
    Queue rehearsal{{}, true};
    workspace_bytes = sort(rehearsal, plan, {});
  }
};

// One plan serves a range of sizes: `rows` and `length` may be less than those planned for.
void run_sorter(Queue& queue, const Sorter& sorter, i64 rows, i64 length, Address keys,
                Address payloads, Address offsets, Address sorted_keys, Address sorted_payloads,
                Address workspace, Gate gate, Address run_hints) {
  SortPlan plan = sorter.plan;
  plan.rows = rows;
  plan.length = length;
  sort(queue, plan,
       {keys, payloads, offsets, sorted_keys, sorted_payloads, workspace, gate, run_hints});
}

template <class... Sizes>
auto as_pair(Footprint (*footprint)(Sizes...)) {
  return [footprint](Sizes... sizes) {
    const Footprint found = footprint(sizes...);
    return std::pair(found.keys, found.shared_bytes);
  };
}

}  // namespace

PYBIND11_MODULE(FASTSORT_MODULE, module) {
  // A CUDA call can block: while a kernel loads, or while the stream's queue is full.
  const py::call_guard<py::gil_scoped_release> unlocked;
  const auto probe = [](int device) {
    const DeviceLimits card = probe_device(device);
    return std::tuple(card.name, card.compute_capability, card.multiprocessors,
                      card.shared_bytes_per_block, card.shared_bytes_per_multiprocessor,
                      card.l2_bytes);
  };
  py::register_local_exception<Incompatible>(module, "Incompatible", PyExc_RuntimeError);
  module.def("probe_device", probe, unlocked);
  module.def("sweep_footprint", as_pair(sweep_footprint));
  module.def("block_footprint", as_pair(block_footprint));
  module.def("choose_footprint", as_pair(buckets::choose_footprint));
  module.def("finish_footprint", as_pair(buckets::finish_footprint));
  module.def("select_footprint", as_pair(selection::select_footprint));
  module.def("slice_footprint", as_pair(selection::slice_footprint));
  module.def("warp_capacity", selection::warp_capacity);
  module.def("most_buckets", buckets::most_buckets);
  module.def("most_sorter_threads", most_sorter_threads);
  module.def("run_blocks", run_blocks);
  module.def("most_windows", most_windows);
  module.def("invert_shared_bytes", invert_shared_bytes);
  module.def("invert_bytes", invert_bytes);
  module.def("thin_bytes", thin_bytes);
  module.def("run_search_bytes", run_search_bytes);
  module.attr("TWO_PASS_SHARED_BYTES") = two_pass::most_shared_bytes();
  module.attr("ROW_TILE_KEYS") = kRowTile;
  module.attr("TALLY_TILE_KEYS") = kTallyTile;
  module.attr("RUN_TILE_KEYS") = kRunTile;
  module.attr("THIN_TILE_KEYS") = kThinTile;
  module.attr("PACK_TILE_KEYS") = kPackTile;
  module.attr("GATHER_TILE_WORDS") = kGatherTile;
  module.attr("GROUP_TILE_KEYS") = kGroupTile;
  module.attr("GROUP_BLOCKS") = kGroupBlocks;
  module.attr("TALLY_BLOCKS") = kTallyBlocks;
  module.attr("THIN_BLOCKS") = kThinBlocks;
  module.attr("KEYS_WHOLE") = ThinState::kWhole;
  module.attr("KEYS_THINNED") = ThinState::kThinned;
  module.attr("THINNED_LENGTH_OFFSET") = offsetof(ThinState, length);
  module.attr("OVERFLOWED_OFFSET") = offsetof(SearchState, overflowed);
  module.attr("CELLS_PER_BUCKET") = buckets::kCellsPerBucket;
  module.attr("MOST_CELLS") = buckets::kMostCells;
  module.attr("STAGE_ITEMS") = selection::kStageItems;
  module.attr("MINIMUM_ITEMS") = selection::kMinimumItems;
  module.attr("MOST_GROUPS") = selection::kMostGroups;
  module.attr("MAX_COLUMNS") = kMaxColumns;

  py::class_<Sorter>(module, "Sorter", py::module_local())
      .def(py::init<const SortPlan&>())
      .def_readonly("workspace_bytes", &Sorter::workspace_bytes);

  py::class_<Queue>(module, "Queue", py::module_local())
      .def(py::init([](int device, std::uintptr_t stream) { return Queue{{device, stream}}; }))
      .def_static("rehearsal", [] { return Queue{{}, true}; })
      .def("rehearsed",
           [](const Queue& queue) {
             py::list launches;
             for (const auto& [name, shape, tile_keys] : queue.rehearsed) {
               launches.append(py::make_tuple(name, shape.blocks, shape.threads, shape.shared_bytes,
                                              tile_keys));
             }
             return launches;
           })
      .def("sort", run_sorter, unlocked)
      .def("transpose", transpose, unlocked)
      .def("gather", gather, unlocked)
      .def("sort_by_window", sort_by_window, unlocked)
      .def("write_windows", write_windows, unlocked)
      .def("measure_columns", measure_columns, unlocked)
      .def("pack_columns", pack_columns, unlocked)
      .def("rank_rows", rank_rows, unlocked)
      .def("read_ids", read_ids, unlocked)
      .def("place_ids", place_ids, unlocked)
      .def("find_offsets", find_offsets, unlocked)
      .def("thin", thin, unlocked)
      .def("restore", restore, unlocked)
      .def("begin_run_search", begin_run_search, unlocked)
      .def("count_runs", count_runs, unlocked)
      .def("write_runs", write_runs, unlocked);

#ifdef FASTSORT_EMULATOR
  bind_emulator(module);
#endif
}
