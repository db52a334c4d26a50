// Rows, segments and groups of buckets that fit in shared memory: one block sorts each.
#pragma once

#include "../block/sort.cuh"
#include "../keys.cuh"
#include "../on_chip.cuh"

namespace fastsort {

template <class Word>
struct BlockShared {
  Row* row;
  bool* rereads;
  BlockSorter<Word> sorter;
  u8* payloads;  // In the order of the input.

  template <class Arena>
  FS_HOST_DEVICE BlockShared(Arena& arena, u32 threads, int payload_bytes)
      : row(arena.template take<Row>(1)),
        rereads(arena.template take<bool>(1)),
        sorter(arena, threads),
        payloads(arena.template take<u8>(threads * BlockSorter<Word>::kItems * payload_bytes)) {}
};

template <class Word>
class RowBlock {
  static constexpr int kItems = BlockSorter<Word>::kItems;

 public:
  FS_DEVICE explicit RowBlock(const BlockJob& job)
      : job_(job),
        order_(job.key),
        shared_(carve_shared<BlockShared<Word>>(block_threads(), job.staged_payload_bytes)),
        row_(*shared_.row) {}

  FS_DEVICE void sort(Rows rows, i64 number) {
    if (thread_index() == 0) row_ = rows.at(number);
    sync_block();
    const u32 length = u32(row_.length);
    load(Stripe<kItems>(length));
    bool survive = true;
    if (order_.is_float()) {
      FS_UNROLL
      for (const Word key : keys_) survive &= order_.survives(key);
    }
    order_.apply(keys_);
    const bool rereads = block_any(!survive && job_.sink.keys);
    if (thread_index() == 0) *shared_.rereads = rereads;
    shared_.sorter.group(keys_, length, job_.plan);
    store();
    if (*shared_.rereads) restore_shared_keys();
    sync_block();
  }

 private:
  FS_DEVICE void load(Stripe<kItems> stripe) {
    const Records& source = job_.source;
    if constexpr (sizeof(Word) == 4) {
      if (source.packed) {
        u64 words[kItems];
        load_stripe<u64>(words, source.keys, row_.source, 1, stripe);
        FS_UNROLL
        for (int i = 0; i < kItems; ++i) {
          keys_[i] = unpack(words[i]).key;
          staged<u32>()[stripe.position(i)] = unpack(words[i]).payload;
        }
        return;
      }
    }
    if (job_.staged_payload_bytes == 8) {  // In two halves, as the registers would not hold them.
      FS_NO_UNROLL
      for (u32 half = 0; half < 2; ++half) {
        stage_payloads<u64>(Stripe<kItems / 2>(u32(row_.length), 2 * warp_index() + half));
      }
    }
    load_key_stripe(keys_, source.keys, job_.key.bytes, row_.source, job_.rows.source.step, stripe);
    if (job_.staged_payload_bytes != 4) return;
    with_width<u32>(source.payload_bytes,
                    [&](auto type) { stage_payloads<decltype(type)>(stripe); });
  }

  template <class Stored, int N>
  FS_DEVICE void stage_payloads(Stripe<N> stripe) const {
    WordFor<Stored> payloads[N];
    load_stripe<Stored>(payloads, job_.source.payloads, row_.sink, 1, stripe);
    FS_UNROLL
    for (int i = 0; i < N; ++i) staged<WordFor<Stored>>()[stripe.position(i)] = payloads[i];
  }

  // Calls write(offset in the row's output, ordered key, position) for each key.
  template <class Write>
  FS_DEVICE void for_each_sorted(Write write) const {
    const auto frame = shared_.sorter.frame();
    const u32 step = u32(job_.rows.sink.step);  // The plan keeps a row's span within 32 bits.
    FS_NO_UNROLL
    for (u32 slot = thread_index(); slot < frame.length; slot += block_threads()) {
      const auto [key, position, rank] = shared_.sorter.at(slot, frame);
      write(rank * step, key, position);
    }
  }

  FS_DEVICE void store() const {
    const Row row = row_;
    const Records& sink = job_.sink;
    with_key_width<Word>(job_.key.bytes, [&](auto key_type) {
      using Key = decltype(key_type);
      Key* keys = static_cast<Key*>(sink.keys) + (sink.keys ? row.sink : 0);
      const auto store_with = [&](auto payload_type) {
        using Stored = decltype(payload_type);
        for_each_sorted([&](u32 at, Word key, u32 position) {
          if (sink.keys) keys[at] = Key(order_.bits_of(key));
          if constexpr (kIsPayload<Stored>) {
            (static_cast<Stored*>(sink.payloads) + row.sink)[at] =
                Stored(payload_of(row, position));
          }
        });
      };
      if (sink.payloads) return with_width<u64>(sink.payload_bytes, store_with);
      store_with(None{});
    });
  }

  // Only ordered words are kept on chip, so a row with -0.0 or NaNs reads those a second time.
  FS_DEVICE void restore_shared_keys() const {
    for_each_sorted([&](u32 at, Word key, u32 position) {
      if (!order_.is_shared(key)) return;
      const i64 from = job_.source.key_index(row_.source + position * job_.rows.source.step);
      store_integer(job_.sink.keys, job_.key.bytes, row_.sink + at,
                    load_integer<Word>(job_.source.keys, job_.key.bytes, from));
    });
  }

  FS_DEVICE u64 payload_of(const Row& row, u32 position) const {
    if (job_.staged_payload_bytes == 4) return staged<u32>()[position];
    if (job_.staged_payload_bytes == 8) return staged<u64>()[position];
    return u64(row.first_index) + position;
  }

  template <class Payload>
  FS_DEVICE Payload* staged() const {
    return reinterpret_cast<Payload*>(shared_.payloads);
  }

  const BlockJob& job_;
  const KeyOrder<Word> order_;
  const BlockShared<Word> shared_;
  Row& row_;
  Word keys_[kItems];
};

template <class Word>
FS_KERNEL(kMaxThreads, 1)
block_rows_kernel(FS_PARAMETER BlockJob job) {
  if (is_closed(job.gate)) return;
  const Rows rows{job.rows, job.list};
  const u32 count = u32(rows.count());
  for (u32 row = block_index(); row < count; row += grid_blocks()) {
    RowBlock<Word>(job).sort(rows, row);
  }
}

}  // namespace fastsort
