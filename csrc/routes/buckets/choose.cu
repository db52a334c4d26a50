// One block for each segment sorts a sample of it, chooses its splitters and lists its work.
#include "block/sort.cuh"
#include "core/keys.cuh"
#include "routes/buckets/choice.cuh"
#include "routes/buckets/gather.cuh"
#include "routes/onesweep/schedule.cuh"

namespace fastsort::buckets {

template <class Word>
struct ChooseShared {
  using Sorter = BlockSorter<IndexedKey<Word>, kChooseItems<Word>, WideInterpolation<Word>>;

  Task::Segment* segment;
  u32* samples;
  u64* partials;
  ChoiceShared choice;
  RunScanner scanner;
  Sorter sorter;
  u32* sample_numbers;

  template <class Arena>
  FS_HOST_DEVICE ChooseShared(Arena& arena, u32 threads, u32 most_buckets)
      : segment(arena.template take<Task::Segment>(1)),
        samples(arena.template take<u32>(1)),
        partials(arena.template take<u64>(kWarpSize)),
        choice(arena, most_buckets),
        scanner(arena),
        sorter(arena, threads),
        sample_numbers(arena.template take<u32>(threads * Sorter::kItems)) {}
};

template <class Word>
class ChooseBlock {
  using Shared = ChooseShared<Word>;
  using OwnStripe = typename Shared::Sorter::OwnStripe;
  static constexpr int kItems = Shared::Sorter::kItems;
  static constexpr u32 kLongRun = 32;
  static constexpr int kPassesPerMerge = 2;  // What the merge sort costs, in plain passes.

 public:
  FS_DEVICE explicit ChooseBlock(const Job& job)
      : job_(job),
        level_(job.level),
        shared_(carve_shared<Shared>(block_threads(), job.level.plan.most_buckets)),
        segment_(*shared_.segment),
        samples_(*shared_.samples) {}

  FS_DEVICE void run() {
    if (job_.is_first_level()) {
      const int run_votes = sample_row();
      if (block_index() == 0 && !choose_route(run_votes)) return;
    } else if (!sample_bucket()) {
      return;
    }
    shared_.sorter.sort(items_, samples_, KeyOrder<Word>(job_.key, sizeof(Word)));
    SplitterChoice(level_, shared_.choice, shared_.sorter, samples_, segment_).write();
    list_work();
  }

 private:
  FS_DEVICE Row listed_row() const {
    const LongSpan span = job_.list.spans[block_index()];
    return job_.rows.span(span.begin, span.length);
  }

  FS_DEVICE u32 slot_number(u32 begin) const {
    return job_.list.spans ? begin / job_.list.least_length : block_index();
  }

  FS_DEVICE u32 first_tile_at(u32 begin) const {
    if (level_.tiles_per_row) return block_index() * level_.tiles_per_row;
    return job_.tile_keys.floor(begin) + slot_number(begin);
  }

  FS_DEVICE void describe_segment(u32 begin, u32 length, u32 samples) const {
    const u32 first_tile = first_tile_at(begin);
    samples_ = samples;
    segment_.number = block_index();
    segment_.first_cell = block_index() * level_.plan.most_cells;
    segment_.first_splitter = block_index() * level_.plan.most_buckets;
    segment_.offsets = first_tile * (level_.plan.most_buckets + 1);
    segment_.begin = begin;
    segment_.end = begin + length;
    segment_.first_tile = first_tile;
    segment_.tiles = job_.tile_keys.ceiling(begin % kWarpSize + length);
    segment_.buckets =
        min(min(divide_up(length, level_.plan.bucket_keys), samples), level_.plan.most_buckets);
    segment_.cells = min(segment_.buckets * kCellsPerBucket, level_.plan.most_cells);
  }

  FS_DEVICE Word input_key(const Row& row, u32 position) const {
    return static_cast<const Word*>(
        job_.source.keys)[row.source + position * job_.rows.source.step];
  }

  // Returns by how much more often keys equal a close neighbour than a distant key, in this thread.
  FS_DEVICE int sample_row() {
    const Row row = job_.list.spans ? listed_row() : job_.rows.at(block_index());
    const u32 length = u32(row.length);
    const u32 samples = level_.strata.size.ceiling(length);
    const OwnStripe stripe(samples);
    int run_votes = 0;
    if (stripe.warp_keys > 0) {
      const Word neighbour =
          input_key(row, min(level_.strata.position(stripe.first) + kLongRun, length - 1));
      FS_UNROLL
      for (int i = 0; i < kItems; ++i) {
        const u32 number = min(stripe.position(i), samples - 1);
        const u32 position = min(level_.strata.position(number), length - 1);
        items_[i] = {input_key(row, position), tie(u32(row.sink) + position, number), {}};
      }
      if (stripe.holds(1))
        run_votes = (items_[0].key == neighbour) - (items_[0].key == items_[1].key);
      KeyOrder<Word>(job_.key, sizeof(Word)).with_map([&](auto ordered) {
        FS_UNROLL
        for (auto& item : items_) item.key = ordered(item.key);
      });
    }
    if (thread_index() == 0) {
      describe_segment(u32(row.sink), length, samples);
    }
    sync_block();
    return run_votes;
  }

  // Keys without indices share out their copies at random, so their samples do too.
  FS_DEVICE u32 tie(u32 index, u32 sample) const {
    return job_.plan.entry.has_index ? index : spread(sample);
  }

  // Opens a gate, by the first row's sample. Returns whether splitters may be needed.
  FS_DEVICE bool choose_route(int run_votes) const {
    const OwnStripe stripe(samples_);
    Survey own{};
    if (stripe.warp_keys > 0) {
      const Word first = items_[0].key;
      Word differences = 0;
      Word folded_differences = 0;
      FS_UNROLL
      for (int i = 0; i < kItems; ++i) {
        const Word key = items_[i].key;
        differences |= key ^ first;
        folded_differences |= fold(key, sizeof(Word)) ^ fold(first, sizeof(Word));
        if (i > 0 && stripe.holds(i)) own.steps |= Survey::step(items_[i - 1].key, key);
      }
      own.include(first, differences, fold(first, sizeof(Word)), folded_differences);
    }
    Survey survey = own.merge_block(reinterpret_cast<Survey*>(shared_.sample_numbers));
    run_votes = int(block_sum(u32(run_votes), reinterpret_cast<u32*>(shared_.partials)));
    bool prefers_plain = false;
    if (thread_index() == 0) {
      const bool ordered = survey.steps != (Survey::kFalls | Survey::kHolds);
      State& state = *job_.state;
      state.reversed = survey.steps == Survey::kFalls;
      survey.steps = Survey::kFalls | Survey::kHolds;
      const int passes = count_ones(schedule_passes(survey, sizeof(Word)).digits);
      // Copies that lie together do not spread by index, so the finish would have to merge them.
      const bool has_runs = job_.plan.entry.has_index && 4 * kItems * run_votes > int(samples_);
      prefers_plain = passes <= job_.plan.plain_passes + (has_runs ? kPassesPerMerge : 0);
      prefers_plain |= ordered && job_.list.spans;  // They notice order too.
      state.prefers_plain = prefers_plain;
      state.copy = ordered && job_.is_vector();
      if (!state.copy) state.open_sort(prefers_plain);
    }
    return !block_any(prefers_plain);
  }

  // Also notes where each of the segment's tiles begins. Returns false for an empty bucket.
  FS_DEVICE bool sample_bucket() {
    const Group group = job_.previous.groups[block_index()];
    const Column column = job_.column_of(group, 0, 1);
    constexpr u32 kBatch = 4;  // Loads in flight.
    u64 sums = 0;
    FS_NO_UNROLL
    for (u32 first = thread_index(); first < column.tiles; first += kBatch * block_threads()) {
      FS_UNROLL
      for (u32 i = 0; i < kBatch; ++i) {
        const u32 tile = first + i * block_threads();
        const u16* offsets = job_.previous.offsets + min(tile, column.tiles - 1);
        const u64 both = u64(offsets[column.ends]) << 32 | offsets[column.begins];
        sums += tile < column.tiles ? both : 0;
      }
    }
    sums = block_sum(sums, shared_.partials);
    const u32 begin = group.begin + u32(sums);
    const u32 length = u32(sums >> 32) - u32(sums);
    if (!length) return false;

    const u32 first_tile = first_tile_at(begin);
    const u32 capacity = block_threads() * kItems;
    const Strata strata = level_.strata;
    // A sample that would not fit is thinned evenly. Cut short, it would miss the last copies of
    // each key. The margin is for samples beyond the expected number.
    const u32 expected = strata.size.floor(length) + 1;
    const u32 kept = (min(capacity - capacity / 32, expected) << 16) / expected;  // Of 65,536.
    const auto slots_for = [&](u32 seen) { return min(u32(u64(seen) * kept >> 16), capacity); };
    u32 first_sample = 0;
    u32 samples = 0;
    const auto count_samples = [&](const Run& run) {
      first_sample = strata.samples_before(run.begin);
      return samples = strata.samples_before(run.begin + run.keys) - first_sample;
    };
    const auto visit = [&](const Run& run, RunSums before) {
      note_tiles(run, before.keys, begin % kWarpSize, length, level_.tasks + first_tile);
      u32 end = slots_for(before.weight);
      FS_NO_UNROLL
      for (u32 i = 0; i < samples; ++i) {
        if (slots_for(before.weight + i + 1) > end)
          shared_.sample_numbers[end++] = first_sample + i;
      }
      if (run.tile + 1 != column.tiles) return;
      // A bucket too small to have been sampled takes any key, and gets no splitter from it.
      if (!end) shared_.sample_numbers[0] = 0;
      segment_.source = column;
      describe_segment(begin, length, max(end, 1u));
    };
    shared_.scanner.scan(job_, column, count_samples, visit);
    sync_block();

    const OwnStripe stripe(samples_);
    stripe.for_all([&](int i) {
      const u32 number = shared_.sample_numbers[min(stripe.position(i), samples_ - 1)];
      items_[i] = level_.sample.template entries<IndexedKey<Word>>().get(number);
    });
    return true;
  }

  // Tells the tiles that begin or end in a run. The first tile is `head` keys short.
  FS_DEVICE void note_tiles(const Run& run, u32 position, u32 head, u32 length, Task* tasks) const {
    if (!run.keys) return;
    const u32 first = job_.tile_keys.floor(head + position);
    const u32 last = job_.tile_keys.floor(head + position + run.keys - 1);
    const auto begin_tile = [&](u32 tile, u32 skipped) {
      tasks[tile].first_source_tile = run.tile;
      tasks[tile].skipped = skipped;
    };
    if (position == 0 || first * job_.tile_keys.value == head + position) begin_tile(first, 0);
    if (last > first) {
      tasks[first].source_tiles = run.tile + 1;
      begin_tile(last, last * job_.tile_keys.value - head - position);
    }
    const u32 end = position + run.keys;
    if (end == length || (last + 1) * job_.tile_keys.value == head + end)
      tasks[last].source_tiles = run.tile + 1;
  }

  FS_DEVICE void list_work() const {
    const Task::Segment segment = segment_;
    if (level_.tiles_per_row) {
      if (thread_index() == 0) level_.tasks[block_index()].segment = segment;
    } else {
      for (u32 tile = thread_index(); tile < segment.tiles; tile += block_threads()) {
        level_.tasks[segment.first_tile + tile].segment = segment;
      }
    }
    const u32 size = level_.plan.group_buckets;
    const u32 group_keys = size * level_.plan.bucket_keys;
    const u32 first = segment.begin / group_keys + slot_number(segment.begin);
    const bool is_last = block_index() + 1 == level_.segments;
    const u32 end = is_last ? level_.group_slots : segment.end / group_keys + block_index() + 1;
    const u32 slots = level_.tiles_per_row ? end - first : divide_up(segment.buckets, size);
    Group* groups = level_.groups + first;
    for (u32 i = thread_index(); i < slots; i += block_threads()) {
      const Group group{min(size, segment.buckets - i * size),
                        segment.offsets + i * size * segment.tiles, segment.tiles,
                        segment.begin / kWarpSize * kWarpSize};
      groups[i] = i * size < segment.buckets ? group : Group{};
    }
  }

  const Job& job_;
  const Level& level_;
  const Shared shared_;
  Task::Segment& segment_;
  u32& samples_;
  IndexedKey<Word> items_[kItems]{};
};

// Returns whether this block has a row.
FS_DEVICE bool begin_sort(const Job& job) {
  if (!job.list.spans) {
    if (grid_thread_index() == 0) *job.state = {};
    fill_in_grid(job.zeroed, job.zeroed_quads, Quad{});
    return block_index() < job.level.segments && !is_closed(job.gate);
  }
  const LevelPlan& plan = job.level.plan;
  const bool fits = *job.list.longest <= plan.most_buckets * plan.bucket_keys;
  if (!fits && grid_thread_index() == 0) job.state->open_sort(true);
  return fits && block_index() < job.list.totals().spans;
}

template <class Word>
FS_KERNEL(kChooseThreadBound, 1)
choose_splitters_kernel(FS_PARAMETER Job job) {
  if (job.is_first_level() ? !begin_sort(job) : is_closed({&job.state->buckets, 1})) return;
  ChooseBlock<Word>(job).run();
}

Footprint choose_footprint(int key_bytes, u32 most_buckets, u32 threads) {
  return with_word_type(key_bytes, [&](auto word) {
    using Shared = ChooseShared<decltype(word)>;
    return Footprint{threads * Shared::Sorter::kItems, shared_bytes<Shared>(threads, most_buckets)};
  });
}

void enqueue_choose(Queue& queue, const Job& job) {
  constexpr u32 kClearedQuads = 1024;  // By one block.
  const LevelPlan& plan = job.level.plan;
  const Footprint sample = choose_footprint(job.key.bytes, plan.most_buckets, plan.choose_threads);
  const u32 clearing_blocks = job.is_first_level() ? divide_up(job.zeroed_quads, kClearedQuads) : 0;
  const LaunchShape shape{max(job.level.segments, clearing_blocks), plan.choose_threads,
                          sample.shared_bytes};
  with_word_type(job.key.bytes, [&](auto word) {
    enqueue<choose_splitters_kernel<decltype(word)>>(queue, "choose_splitters", shape, sample.keys,
                                                     job);
  });
}

}  // namespace fastsort::buckets
