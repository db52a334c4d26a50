// All passes of a onesweep sort, in one launch.
//
// Blocks draw tickets that run through the tiles of one pass and on into the next. A block only
// ever waits for lower tickets, which running blocks hold, so no grid is too large and no pass that
// the keys do not need costs a launch.
#pragma once

#include "../block/rank.cuh"
#include "../keys.cuh"
#include "../sweep.cuh"

namespace fastsort {

struct Pass {
  Records source;
  Records sink;
  bool reads_input;
  bool copies;  // Moves the keys without ranking them.
  bool reversed;
  bool few_digits;
  int digit_place;
  u32 ranked_before;  // Earlier passes that used the look-back words.
  u64 flip;
};

FS_DEVICE Schedule schedule_of(const SweepJob& job) {
  if (job.map.cells) return {(1u << job.digit_places()) - 1, false, 0};
  return schedule_passes(job.state->survey, job.key.bytes);
}

// A source that is also `near` needs an odd number of passes, so a copy may go first.
FS_DEVICE u32 copy_passes(const SweepJob& job, const Schedule& schedule) {
  const int ranked = count_ones(schedule.digits);
  return ranked == 0 || (job.source.keys == job.near.keys && ranked % 2 == 0);
}

FS_DEVICE u32 pass_count(const SweepJob& job, const Schedule& schedule) {
  return copy_passes(job, schedule) + count_ones(schedule.digits);
}

FS_DEVICE Pass describe_pass(const SweepJob& job, const Schedule& schedule, u32 number) {
  const u32 later = pass_count(job, schedule) - 1 - number;
  Pass pass{};
  pass.reads_input = number == 0;
  pass.source = number == 0 ? job.source : later % 2 ? job.far : job.near;
  pass.sink = later == 0 ? job.sink : later % 2 ? job.near : job.far;
  pass.copies = number < copy_passes(job, schedule);
  pass.reversed = schedule.reversed;
  if (pass.copies) return pass;

  pass.ranked_before = number - copy_passes(job, schedule);
  u32 digits = schedule.digits;
  for (u32 i = 0; i < pass.ranked_before; ++i) digits &= digits - 1;
  pass.digit_place = lowest_bit(digits);
  pass.flip = schedule.flip;
  const Survey& survey = job.state->survey;
  const int varying_bits =
      job.map.cells ? lesser(job.map.bucket_bits - kDigitBits * pass.digit_place, kDigitBits)
                    : count_ones(u8((survey.ones & survey.zeros) >> kDigitBits * pass.digit_place));
  pass.few_digits = varying_bits <= job.plan.match_bits;
  return pass;
}

template <class Key, class Payload>
struct SweepShared {
  static constexpr int kItems = sweep_items(sizeof(Key), kIsPayload<Payload> ? sizeof(Payload) : 0);

  // What the block is working on. It lives here to leave the registers to the keys.
  struct Work {
    Schedule schedule;
    u32 passes;
    u32 tiles;
    u32 pass_number;
    u32 tile_number;
    u32 unreported_tiles;
    Pass pass;
    Tile tile;
  };

  Work* work;
  u64* partials;
  i64* offsets;  // For each digit: from a position in the sorted tile to one in the sink.
  TileRanker ranker;
  u8* digits;
  RecordArray<Key, Payload> records;
  BucketMap<WordFor<Key>> map;

  template <class Arena>
  FS_HOST_DEVICE SweepShared(Arena& arena, u32 threads, u32 cells)
      : work(arena.template take<Work>(1)),
        partials(arena.template take<u64>(kWarpSize)),
        offsets(arena.template take<i64>(kRadix)),
        ranker(arena, threads),
        digits(arena.template take<u8>(threads * kItems)),
        records(arena, threads * kItems),
        map(arena, cells) {}
};

template <class Key, class Payload>
class SweepBlock {
  using Word = WordFor<Key>;
  using Shared = SweepShared<Key, Payload>;
  static constexpr int kItems = Shared::kItems;
  using Share = Stripe<kItems>;

 public:
  FS_DEVICE explicit SweepBlock(const SweepJob& job)
      : job_(job),
        shared_(carve_shared<Shared>(block_threads(), job.map.cells)),
        work_(*shared_.work),
        pass_(work_.pass),
        tile_(work_.tile) {}

  FS_DEVICE void run() {
    if (job_.map.cells) shared_.map.load(job_.map);
    u32 ticket = draw_ticket();
    if (thread_index() == 0) start();
    while (true) {
      if (thread_index() == 0) take_up(ticket);
      sync_block();
      if (work_.pass_number >= work_.passes) return;

      load(share());
      if (pass_.copies) {
        stage_unranked(share());
      } else {
        stage_ranked();
      }
      sync_block();
      ticket = draw_ticket();  // The stores hide its trip to L2.
      store(share());
      sync_block();
    }
  }

 private:
  FS_DEVICE Share share() const { return Share(tile_.keys); }

  FS_DEVICE u32 draw_ticket() const {
    return thread_index() == 0 ? atomic_add(&job_.state->next_ticket, 1u) : 0;
  }

  FS_DEVICE void start() const {
    work_.schedule = schedule_of(job_);
    work_.tiles = job_.tiling.count();
    work_.passes = work_.tiles ? pass_count(job_, work_.schedule) : 0;
    work_.pass_number = ~0u;
    work_.unreported_tiles = 0;
  }

  FS_DEVICE void take_up(u32 ticket) const {
    if (!work_.tiles) return;
    const u32 pass_number = ticket / work_.tiles;
    if (pass_number != work_.pass_number) {
      // The barrier after the stores and these fences hand the keys on to the next pass.
      u32* finished = &job_.state->finished_tiles;
      if (work_.unreported_tiles) {
        fence_device();
        atomic_add(finished, work_.unreported_tiles);
      }
      work_.unreported_tiles = 0;
      work_.pass_number = pass_number;
      if (pass_number >= work_.passes) return;
      work_.pass = describe_pass(job_, work_.schedule, pass_number);
      if (pass_number > 0) {
        while (load_relaxed(finished) < pass_number * work_.tiles) spin_pause();
        fence_device();
      }
    }
    ++work_.unreported_tiles;
    work_.tile_number = ticket - pass_number * work_.tiles;
    work_.tile = job_.tiling.at(work_.tile_number);
  }

  FS_DEVICE void load(Share stripe) {
    const Records& source = pass_.source;
    const i64 dense = tile_.row.sink + tile_.begin;
    if constexpr (kPacks<Key, Payload>) {
      if (source.packed) {
        u64 words[kItems];
        load_stripe<u64>(words, source.keys, dense, 1, stripe);
        FS_UNROLL
        for (int i = 0; i < kItems; ++i) {
          keys_[i] = unpack(words[i]).key;
          payloads_[i] = unpack(words[i]).payload;
        }
        return;
      }
    }
    load_stripe<Key>(keys_, source.keys,
                     pass_.reads_input ? job_.tiling.source_offset(tile_) : dense,
                     pass_.reads_input ? job_.tiling.equal.source.step : 1, stripe);
    if constexpr (kIsPayload<Payload>) {
      if (source.payloads) {
        with_width<Payload>(source.payload_bytes, [&](auto type) {
          load_stripe<decltype(type)>(payloads_, source.payloads, dense, 1, stripe);
        });
      } else {
        const Payload first = Payload(tile_.row.first_index + tile_.begin);
        FS_UNROLL
        for (int i = 0; i < kItems; ++i) payloads_[i] = first + stripe.position(i);
      }
    }
  }

  FS_DEVICE void stage(int item, u32 position, u32 digit) const {
    shared_.records.put(position, {keys_[item], payloads_[item]});
    shared_.digits[position] = u8(digit);
  }

  FS_DEVICE void stage_unranked(Share stripe) const {
    const bool reversed = pass_.reversed;
    const u32 last = tile_.keys - 1;
    stripe.for_each(
        [&](int i) { stage(i, reversed ? last - stripe.position(i) : stripe.position(i), 0); });
    if (thread_index() == 0) {
      shared_.offsets[0] =
          tile_.row.sink + (reversed ? tile_.row.length - tile_.begin - tile_.keys : tile_.begin);
    }
  }

  FS_DEVICE void stage_ranked() const {
    u32 places[kItems];
    find_digits(places);
    shared_.ranker.rank_in_warp(places, share(), pass_.few_digits);
    const DigitRun run = shared_.ranker.scan_counts();

    // Counts go out before the exchange, so that they have arrived when later tiles look back.
    const bool owns_digit = thread_index() < kRadix;
    const bool starts_row = tile_.number_in_row == 0;
    if (owns_digit && !starts_row) look_back().publish_partial(run.keys);
    if (starts_row) complete(run, digit_begin_in_row());
    sync_block();
    shared_.ranker.rank_in_tile(places);
    if (share().warp_keys > 0) {
      FS_UNROLL
      for (int i = 0; i < kItems; ++i)
        stage(i, rank_of_place(places[i]), digit_of_place(places[i]));
    }
    if (owns_digit && !starts_row) complete(run, look_back().wait_for_begin(tile_.number_in_row));
  }

  FS_DEVICE void find_digits(u32 (&digits)[kItems]) const {
    KeyOrder<Word> order(job_.key, sizeof(Key));
    order.flip ^= Word(pass_.flip);
    const int shift = job_.plan.low_bit + kDigitBits * pass_.digit_place;
    order.with_map([&](auto ordered) {
      const auto extract = [&](auto source_of_digit) {
        FS_UNROLL
        for (int i = 0; i < kItems; ++i)
          digits[i] = u8(source_of_digit(ordered(keys_[i])) >> shift);
      };
      if constexpr (sizeof(Key) >= 4) {
        if (job_.map.cells) return shared_.map.with_map(job_.map.position_shift(), extract);
      }
      extract([](Word key) { return key; });
    });
  }

  FS_DEVICE LookBack look_back() const {
    return {job_.look_back, pass_.ranked_before, work_.tile_number, thread_index()};
  }

  // A row's first tile scans the histogram, and the look-back carries the result to the others.
  FS_DEVICE u64 digit_begin_in_row() const {
    const i64 histogram =
        (i64(tile_.row_number) * job_.digit_places() + pass_.digit_place) * kRadix;
    const u32 digit = thread_index() ^ u8(pass_.flip >> kDigitBits * pass_.digit_place);
    const u64 keys = digit < kRadix ? job_.histograms.get(histogram + digit) : 0;
    return block_exclusive_sum(keys, shared_.partials);
  }

  FS_DEVICE void complete(DigitRun run, u64 begin) const {
    if (thread_index() >= kRadix) return;
    // Nobody reads the word of a row's last tile, whose count may include items past the end.
    if (!tile_.ends_row()) look_back().publish_complete(begin + run.keys);
    shared_.offsets[thread_index()] = tile_.row.sink + i64(begin) - run.begin;
  }

  FS_DEVICE void store(Share stripe) const {
    const Records sink = pass_.sink;
    const auto for_each_record = [&](auto write) {
      const auto move = [&](int item) {
        const u32 position = stripe.position(item);
        write(shared_.offsets[shared_.digits[position]] + position, shared_.records.get(position));
      };
      if (stripe.is_full()) {
        FS_UNROLL
        for (int i = 0; i < kItems; ++i) move(i);
      } else {
        FS_NO_UNROLL
        for (int i = 0; stripe.holds(i); ++i) move(i);
      }
    };
    if constexpr (kPacks<Key, Payload>) {
      if (sink.packed) {
        return for_each_record([&](i64 at, auto record) {
          in_global(static_cast<u64*>(sink.keys))[at] = pack(record);
        });
      }
    }
    Key* keys = static_cast<Key*>(sink.keys);
    if constexpr (kIsPayload<Payload>) {
      with_width<u64>(sink.payload_bytes, [&](auto type) {
        using Stored = decltype(type);
        for_each_record([&](i64 at, auto record) {
          if (keys) in_global(keys)[at] = Key(record.key);
          in_global(static_cast<Stored*>(sink.payloads))[at] = Stored(record.payload);
        });
      });
    } else {
      for_each_record([&](i64 at, auto record) { in_global(keys)[at] = Key(record.key); });
    }
  }

  const SweepJob& job_;
  const Shared shared_;
  typename Shared::Work& work_;
  const Pass& pass_;
  const Tile& tile_;
  Word keys_[kItems];
  Payload payloads_[kItems];
};

template <class Key, class Payload>
FS_KERNEL(kMaxSweepThreads, 2)
onesweep_kernel(FS_PARAMETER SweepJob job) {
  if (is_closed(job.gate)) return;
  SweepBlock<Key, Payload>(job).run();
}

}  // namespace fastsort
