#include "routes/buckets/route.h"

#include <utility>

#include "routes/onesweep/route.h"

namespace fastsort::buckets {
namespace {

bool stores_index(EntryType entry) { return entry.has_index && !entry.value_bytes; }

// Of EntryArrays' two arrays.
std::pair<int, int> element_bytes(EntryType entry) {
  std::pair<int, int> bytes;
  with_entry_type(entry, [&](auto item) {
    using Second = typename EntryArrays<Stored<decltype(item)>>::Second;
    bytes = {sizeof(typename EntryArrays<Stored<decltype(item)>>::First),
             kIsPayload<Second> ? sizeof(Second) : 0};
  });
  return bytes;
}

void take_lists(Level& level, u32 tasks, Workspace& workspace) {
  level.tasks = workspace.take<Task>(tasks);
  level.groups = workspace.take<Group>(level.group_slots);
}

}  // namespace

Route::Route(const SortJob& sort, Workspace& workspace, u32 most_listed, u32 least_length)
    : sort_(sort),
      job_{sort.gate,
           sort.plan.key,
           sort.plan.buckets,
           sort.rows,
           {},
           sort.source,
           sort.sink,
           sort.run_hints,
           workspace.take<State>(1),
           workspace.take<Quad>(0),
           0,
           {},
           {},
           {},
           {}} {
  const BucketPlan& buckets = job_.plan;
  const EqualRows& rows = job_.rows;
  job_.tile_keys = Divisor::of(partition_footprint(buckets.entry).keys);
  const u32 keys = u32(rows.count * rows.length);
  u32 segments = most_listed ? most_listed : u32(rows.count);
  for (const LevelPlan& level_plan : {buckets.first, buckets.middle, buckets.last}) {
    if (!level_plan.bucket_keys) continue;
    Level level{};
    level.plan = level_plan;
    level.strata = {Divisor::of(level_plan.sample_stride)};
    level.segments = segments;
    const u32 numbers = most_listed ? keys / least_length : segments;
    level.group_slots = keys / (level_plan.group_buckets * level_plan.bucket_keys) + numbers;
    if (levels_.empty() && !most_listed) {
      level.tiles_per_row = divide_up(
          u32(rows.length) + (segments > 1 && rows.length % kWarpSize ? kWarpSize - 1 : 0),
          job_.tile_keys.value);
      level.tiles = segments * level.tiles_per_row;
    } else {
      level.tiles = keys / job_.tile_keys.value + numbers;
      take_lists(level, level.tiles, workspace);
    }
    segments = level.group_slots;
    levels_.push_back(level);
  }
}

void Route::enqueue(Queue& queue, SweepJob plain, Workspace& workspace) {
  job_.list = plain.tiling.list;
  Workspace reused = workspace;
  enqueue_buckets(queue, reused);
  plain.gate = {&job_.state->plain, 1};
  enqueue_sweep(queue, sort_, plain, workspace);
  if (reused.used() > workspace.used()) workspace = reused;
}

void Route::enqueue_buckets(Queue& queue, Workspace& workspace) {
  if (!job_.list.spans) {
    job_.zeroed_quads = u32(workspace.take<Quad>(0) - job_.zeroed);
    take_lists(levels_[0], levels_[0].segments, workspace);
  }
  for (Level& level : levels_) take_tables(level, workspace);
  take_buffers(workspace);
  for (size_t i = 0; i < levels_.size(); ++i) {
    job_.level = levels_[i];
    job_.next = i + 1 < levels_.size() ? levels_[i + 1] : Level{};
    enqueue_choose(queue, job_);
    if (i == 0 && job_.is_vector()) enqueue_copy(queue, job_);
    enqueue_partition(queue, job_);
    job_.previous = job_.level;
  }
  enqueue_finish(queue, job_);
  if (job_.key.infinity && sort_.plan.writes_keys && !stores_index(job_.plan.entry)) {
    enqueue_restore(queue, job_,
                    workspace.take<TieCounts>(job_.rows.count + job_.plan.streaming_blocks));
  }
}

void Route::take_tables(Level& level, Workspace& workspace) const {
  const size_t splitters = size_t(level.segments) * level.plan.most_buckets;
  level.splitter_keys = workspace.take(splitters * job_.key.bytes);
  level.splitter_ties = workspace.take<u32>(splitters);
  level.cells = workspace.take<u16>(size_t(level.segments) * level.plan.most_cells);
  level.offsets = workspace.take<u16>(size_t(level.tiles) * (level.plan.most_buckets + 1));
}

// The finish reads the last level's output while it writes the sink. The level before may borrow
// the sink's arrays, and the one before that the last level's.
void Route::take_buffers(Workspace& workspace) {
  const size_t keys = job_.rows.count * job_.rows.length;
  const size_t count = levels_.size();
  const auto take_output = [&](size_t number, Lender lender) {
    Buffer& output = levels_[number].output;
    const EntryType entry = job_.plan.entry;
    const bool relative = number == 0 && stores_index(entry);
    const auto [first, second] =
        number == 0 ? std::pair(entry.key_bytes, entry.value_bytes) : element_bytes(entry);
    output.keys = lender.take(first, workspace);
    output.others = second ? lender.take(second, workspace) : nullptr;
    if (relative) output.distances = static_cast<i16*>(lender.take(sizeof(i16), workspace));
    return Lender(keys, {output.keys, first}, {output.others, second});
  };
  const Lender last = take_output(count - 1, Lender(keys));
  if (count > 1) take_output(count - 2, sort_.outputs());
  if (count > 2) take_output(0, last);

  // With two levels, the second one's output is free until its sample has been read.
  Workspace unwritten(levels_.back().output.keys);
  for (size_t number = 1; number < count; ++number) {
    const size_t samples = keys / levels_[number].plan.sample_stride + 1;
    Workspace& memory = count == 2 ? unwritten : workspace;
    levels_[number].sample = {
        memory.take<u64>(samples), memory.take<u32>(job_.key.bytes == 8 ? samples : 0), {}};
  }
}

void sort_by_buckets(Queue& queue, const SortJob& sort, Workspace& workspace) {
  Route route(sort, workspace);
  route.enqueue(queue, take_sweep_job(sort, sort.rows.count, workspace), workspace);
}

}  // namespace fastsort::buckets
