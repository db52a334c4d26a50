// All passes of a onesweep sort, in one launch.
//
// Blocks draw tickets that run through the tiles of one pass and on into the next. A block only
// ever waits for lower tickets, which running blocks hold, so no grid is too large and no pass that
// the keys do not need costs a launch.
#pragma once

#include "block/rank.cuh"
#include "core/keys.cuh"
#include "routes/onesweep/job.cuh"

namespace fastsort {

struct Pass {
  Records source;
  Records sink;
  bool reads_input;
  bool copies;  // Moves the keys without ranking them.
  bool reversed;
  int digit_place;
  u64 flip;
  i64 dropped;  // The keys at the end of each row that the sink has no room for.
};

// Keys that are in order take one pass, which copies them.
FS_DEVICE u32 pass_count(const Schedule& schedule) { return max(count_ones(schedule.digits), 1); }

FS_DEVICE Pass describe_pass(const SweepJob& job, const Schedule& schedule, u32 number) {
  const u32 later = pass_count(schedule) - 1 - number;
  Pass pass{};
  pass.reads_input = number == 0;
  pass.source = number == 0 ? job.source : later % 2 ? job.far : job.near;
  pass.sink = later == 0 ? job.sink : later % 2 ? job.near : job.far;
  pass.copies = !schedule.digits;
  pass.reversed = schedule.reversed;
  pass.dropped = later == 0 ? job.tiling.equal.dropped : 0;
  if (pass.copies) return pass;

  u32 digits = schedule.digits;
  for (u32 i = 0; i < number; ++i) digits &= digits - 1;
  pass.digit_place = lowest_bit(digits);
  pass.flip = schedule.flip;
  return pass;
}

struct PassTile : Tile {
  i64 row_target;  // Where its row begins in the pass's sink.
};

template <class Key, class Payload>
struct SweepShared {
  static constexpr int kItems = sweep_items(sizeof(Key), kIsPayload<Payload> ? sizeof(Payload) : 0);

  // What the block is working on. It lives here to leave the registers to the keys.
  struct Work {
    Schedule schedule;
    u32 passes;
    u32 tiles;
    u32 pass_number;
    u32 unreported_tiles;
    u32 next_ticket;
    Pass pass;
    PassTile tiles_in_hand[2];  // By turns, the current one and the next.
  };

  Work* work;
  u64* partials;
  i64* offsets;  // For each digit: from a slot of the sorted tile to its offset in the sink.
  TileRanker ranker;
  RecordArray<Key, Payload> records;

  template <class Arena>
  FS_HOST_DEVICE SweepShared(Arena& arena, u32 threads)
      : work(arena.template take<Work>(1)),
        partials(arena.template take<u64>(kWarpSize)),
        offsets(arena.template take<i64>(kRadix)),
        ranker(arena, threads),
        records(arena, threads * kItems) {}
};

template <class Key, class Payload>
class SweepBlock {
  using Word = WordFor<Key>;
  using Shared = SweepShared<Key, Payload>;
  static constexpr int kItems = Shared::kItems;
  using OwnStripe = Stripe<kItems>;

 public:
  FS_DEVICE explicit SweepBlock(const SweepJob& job)
      : job_(job),
        shared_(carve_shared<Shared>(block_threads())),
        work_(*shared_.work),
        pass_(work_.pass) {}

  FS_DEVICE void run() {
    if (is_scheduler()) start();
    while (begin_pass()) {
      for (u32 side = 0; work_.tiles_in_hand[side].keys; side ^= 1) {
        const PassTile& tile = work_.tiles_in_hand[side];
        load(tile);
        stage(tile);
        // The stores hide its trip to L2. Drawn sooner, it would keep later tiles waiting.
        const u32 ticket = draw_ticket();
        store(tile);
        if (is_scheduler()) begin_tile(ticket, work_.tiles_in_hand[side ^ 1]);
        sync_block();
      }
    }
  }

 private:
  static FS_DEVICE bool is_scheduler() { return thread_index() == 0; }

  FS_DEVICE u32 draw_ticket() const {
    return is_scheduler() ? atomic_add(&job_.state->next_ticket, 1u) : 0;
  }

  FS_DEVICE void start() const {
    work_.next_ticket = draw_ticket();
    work_.schedule = schedule_passes(job_.state->survey, sizeof(Key));
    work_.tiles = job_.tiling.count();
    work_.passes = work_.tiles ? pass_count(work_.schedule) : 0;
    work_.unreported_tiles = 0;
  }

  // Waits for the pass before that of the next ticket. Returns false after the last pass.
  FS_DEVICE bool begin_pass() const {
    // This barrier and the fences hand the keys on to the next pass.
    sync_block();
    if (is_scheduler()) {
      u32* finished = &job_.state->finished_tiles;
      const u32 number = work_.pass_number = work_.next_ticket / max(work_.tiles, 1u);
      if (work_.unreported_tiles) {
        fence_device();
        atomic_add(finished, work_.unreported_tiles);
        work_.unreported_tiles = 0;
      }
      if (number < work_.passes) {
        work_.pass = describe_pass(job_, work_.schedule, number);
        begin_tile(work_.next_ticket, work_.tiles_in_hand[0]);
        if (number > 0) {
          while (load_relaxed(finished) < number * work_.tiles) spin_pause();
          fence_device();
        }
      }
    }
    sync_block();
    return work_.pass_number < work_.passes;
  }

  // A ticket of a later pass gives a tile with no keys.
  FS_DEVICE void begin_tile(u32 ticket, PassTile& tile) const {
    const u32 number = ticket - work_.pass_number * work_.tiles;
    work_.next_ticket = ticket;
    if (number < work_.tiles) {
      const Tile next = job_.tiling.at(number);
      tile = {next, next.row.sink - next.row_number * pass_.dropped};
      ++work_.unreported_tiles;
    } else {
      tile.keys = 0;
    }
  }

  // Notes that a run of the sorted tile begins at this position of its row.
  FS_DEVICE void set_offset(const PassTile& tile, DigitRun run, i64 begin) const {
    shared_.offsets[thread_index()] = tile.row_target + begin - run.begin();
  }

  FS_DEVICE void load(const PassTile& tile) {
    const OwnStripe stripe(tile.keys);
    const Records& source = pass_.source;
    const i64 dense = tile.row.sink + tile.begin;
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
                     pass_.reads_input ? job_.tiling.source_offset(tile) : dense,
                     pass_.reads_input ? job_.tiling.equal.source.step : 1, stripe);
    if constexpr (kIsPayload<Payload>) {
      if (source.payloads) {
        with_width<Payload>(source.payload_bytes, [&](auto type) {
          load_stripe<decltype(type)>(payloads_, source.payloads, dense, 1, stripe);
        });
      } else {
        const Payload first = Payload(tile.row.first_index + tile.begin);
        FS_UNROLL
        for (int i = 0; i < kItems; ++i) payloads_[i] = first + stripe.position(i);
      }
    }
  }

  // Leaves the tile sorted in shared memory, with its offsets.
  FS_DEVICE void stage(const PassTile& tile) {
    KeyOrder<Word>(job_.key, sizeof(Key)).normalize(keys_);
    if (pass_.copies) {
      stage_unranked(tile);
    } else {
      u32 digits[kItems];
      const DigitRun run = count_digits(tile, digits);
      publish_counts(tile, run);
      sync_block();
      rank_into_shared(tile, digits);
      look_back_for_offsets(tile, run);
    }
    sync_block();
  }

  FS_DEVICE DigitRun count_digits(const PassTile& tile, u32 (&digits)[kItems]) const {
    find_digits(digits, [&](int i) { return keys_[i]; });
    shared_.ranker.count(digits, OwnStripe(tile.keys));
    return shared_.ranker.scan();
  }

  FS_DEVICE void rank_into_shared(const PassTile& tile, const u32 (&digits)[kItems]) const {
    shared_.ranker.rank(digits, OwnStripe(tile.keys), [&](int i, u32 slot) {
      shared_.records.put(slot, {keys_[i], payloads_[i]});
    });
  }

  FS_DEVICE void look_back_for_offsets(const PassTile& tile, DigitRun run) const {
    if (thread_index() < kRadix && tile.number_in_row > 0) {
      set_digit_begin(tile, run, look_back(tile).wait_for_exclusive_prefix(tile.number_in_row));
    }
  }

  FS_DEVICE void stage_unranked(const PassTile& tile) const {
    const OwnStripe stripe(tile.keys);
    const bool reversed = pass_.reversed;
    const u32 last = tile.keys - 1;
    stripe.for_each([&](int i) {
      shared_.records.put(reversed ? last - stripe.position(i) : stripe.position(i),
                          {keys_[i], payloads_[i]});
    });
    if (thread_index() < kRadix) {
      set_offset(tile, {0, tile.keys},
                 reversed ? tile.row.length - tile.begin - tile.keys : tile.begin);
    }
  }

  template <int N, class KeyOf>
  FS_DEVICE void find_digits(u32 (&digits)[N], KeyOf key_of) const {
    KeyOrder<Word> order(job_.key, sizeof(Key));
    order.flip ^= Word(pass_.flip);
    const int shift = kDigitBits * pass_.digit_place;
    order.template with_map<Key>([&](auto ordered) {
      FS_UNROLL
      for (int i = 0; i < N; ++i) digits[i] = u8(ordered(key_of(i)) >> shift);
    });
  }

  FS_DEVICE LookBack look_back(const PassTile& tile) const {
    return {job_.look_back, work_.pass_number, tile.number, thread_index()};
  }

  // A row's first tile scans the histogram, and the look-back carries the result to the others.
  FS_DEVICE void publish_counts(const PassTile& tile, DigitRun run) const {
    const bool owns_digit = thread_index() < kRadix;
    if (tile.number_in_row > 0) {
      if (owns_digit) look_back(tile).publish_aggregate(run.keys());
      return;
    }
    const i64 histogram = (i64(tile.row_number) * i64(sizeof(Key)) + pass_.digit_place) * kRadix;
    const u32 digit = thread_index() ^ u8(pass_.flip >> kDigitBits * pass_.digit_place);
    const u64 keys = owns_digit ? job_.histograms.get(histogram + digit) : 0;
    const u64 begin = block_exclusive_sum(keys, shared_.partials);
    if (owns_digit) set_digit_begin(tile, run, begin);
  }

  FS_DEVICE void set_digit_begin(const PassTile& tile, DigitRun run, u64 begin) const {
    // Nobody reads the word of a row's last tile, whose count may include items past the end.
    if (!tile.ends_row()) look_back(tile).publish_inclusive_prefix(begin + run.keys());
    set_offset(tile, run, i64(begin));
  }

  // Targets rise with slots, so two ballots find how many of a warp's keys are not dropped.
  FS_DEVICE int count_kept(const PassTile& tile) const {
    const auto count = [&](u32 slot) {
      u32 digit[1];
      find_digits(digit, [&](int) { return shared_.records.get(min(slot, tile.keys - 1)).key; });
      const i64 end = tile.row_target + tile.row.length - pass_.dropped;
      return count_ones(ballot(slot < tile.keys && shared_.offsets[digit[0]] + slot < end));
    };
    const u32 first = warp_index() * OwnStripe::kWarpKeys;
    const int whole = min(count(first + (lane_index() + 1) * kWarpSize), kItems - 1) * kWarpSize;
    return whole + count(first + whole + lane_index());
  }

  FS_DEVICE void store(const PassTile& tile) const {
    OwnStripe stripe(tile.keys);
    // Only a top k drops keys, and it always has indices.
    if (kIsPayload<Payload> && pass_.dropped) stripe.warp_keys = count_kept(tile);
    const Records sink = pass_.sink;
    const auto for_each_record = [&](auto write) {
      constexpr int kBatch = kItems / 2;
      static_assert(kItems % kBatch == 0);
      FS_NO_UNROLL
      for (int first = 0; first * kWarpSize < stripe.warp_keys; first += kBatch) {
        Record<Word, Payload> records[kBatch];
        u32 digits[kBatch];
        i64 targets[kBatch];
        FS_UNROLL
        for (int i = 0; i < kBatch; ++i)
          records[i] = shared_.records.get(stripe.position(first + i));
        find_digits(digits, [&](int i) { return records[i].key; });
        FS_UNROLL
        for (int i = 0; i < kBatch; ++i)
          targets[i] = shared_.offsets[digits[i]] + stripe.position(first);
        FS_UNROLL
        for (int i = 0; i < kBatch; ++i) {
          write(stripe.holds(first + i), targets[i] + i * kWarpSize, records[i]);
        }
      }
    };
    if constexpr (kPacks<Key, Payload>) {
      if (sink.packed) {
        return for_each_record([&](bool held, i64 at, auto record) {
          u64* word = in_global(static_cast<u64*>(sink.keys)) + at;
          if (held) *word = pack(record);
        });
      }
    }
    Key* keys = static_cast<Key*>(sink.keys);
    if constexpr (kIsPayload<Payload>) {
      with_width<u64>(sink.payload_bytes, [&](auto type) {
        using Stored = decltype(type);
        for_each_record([&](bool held, i64 at, auto record) {
          if (held && keys) in_global(keys)[at] = Key(record.key);
          if (held) in_global(static_cast<Stored*>(sink.payloads))[at] = Stored(record.payload);
        });
      });
    } else {
      for_each_record([&](bool held, i64 at, auto record) {
        if (held) in_global(keys)[at] = Key(record.key);
      });
    }
  }

  const SweepJob& job_;
  const Shared shared_;
  typename Shared::Work& work_;
  const Pass& pass_;
  Word keys_[kItems];
  Payload payloads_[kItems];
};

template <class Key, class Payload, bool kIsWide = kIsPayload<Payload> || sizeof(Key) == 8>
FS_KERNEL(kSweepThreadBound<kIsWide>, kSweepBlocks<kIsWide>)
onesweep_kernel(FS_PARAMETER SweepJob job) {
  if (is_closed(job.gate)) return;
  SweepBlock<Key, Payload>(job).run();
}

}  // namespace fastsort
