// Rows and segments that fit in shared memory: one block sorts each.
#pragma once

#include "block/sort.cuh"
#include "core/keys.cuh"
#include "routes/rows/job.cuh"

namespace fastsort {

template <class Word>
using RowSorter = BlockSorter<IndexedKey<Word>, kBlockSortItems<Word>, WideInterpolation<Word>>;

template <class Word>
struct BlockShared {
  Row* row;
  u32* length;
  bool* rereads;
  u8* payloads;  // In the order of the input.
  RowSorter<Word> sorter;

  template <class Arena>
  FS_HOST_DEVICE BlockShared(Arena& arena, u32 threads, int payload_bytes)
      : row(arena.template take<Row>(1)),
        length(arena.template take<u32>(1)),
        rereads(arena.template take<bool>(1)),
        payloads(arena.template take<u8>(threads * RowSorter<Word>::kItems * payload_bytes)),
        sorter(arena, threads) {}
};

template <class Word>
class RowBlock {
  static constexpr int kItems = RowSorter<Word>::kItems;

 public:
  FS_DEVICE explicit RowBlock(const BlockJob& job)
      : job_(job),
        order_(job.key),
        shared_(carve_shared<BlockShared<Word>>(block_threads(), job.staged_payload_bytes)),
        row_(*shared_.row) {}

  FS_DEVICE void sort(Rows rows, i64 number) {
    begin_row(rows, number);
    const Stripe<kItems> stripe(*shared_.length);
    load(stripe);
    order_keys();
    sort_on_chip(stripe);
    store();
    if (*shared_.rereads) restore_ambiguous_keys();
    sync_block();
  }

 private:
  FS_DEVICE void begin_row(Rows rows, i64 number) {
    if (thread_index() == 0) {
      row_ = rows.at(number);
      *shared_.length = u32(row_.length);
    }
    sync_block();
  }

  FS_DEVICE void load(Stripe<kItems> stripe) {
    const Records& source = job_.source;
    if (job_.staged_payload_bytes == 8) {  // Apart from the keys, as registers would not hold both.
      for (u32 i = thread_index(); i < *shared_.length; i += block_threads()) {
        staged<u64>()[i] = static_cast<const u64*>(source.payloads)[row_.sink + i];
      }
    }
    load_key_stripe(keys_, source.keys, job_.key.bytes, row_.source, job_.rows.source.step, stripe);
    if (job_.staged_payload_bytes != 4) return;
    with_width<u32>(source.payload_bytes,
                    [&](auto type) { stage_payloads<decltype(type)>(stripe); });
  }

  FS_DEVICE void order_keys() {
    bool survive = true;
    if (order_.is_float()) {
      FS_UNROLL
      for (const Word key : keys_) survive &= order_.survives(key);
    }
    order_.apply(keys_);
    const bool rereads = block_any(!survive && job_.sink.keys);
    if (thread_index() == 0) *shared_.rereads = rereads;
  }

  FS_DEVICE void sort_on_chip(Stripe<kItems> stripe) {
    const Word first = shuffle(keys_[0], 0);
    stripe.for_spare([&](int i) { keys_[i] = first; });
    IndexedKey<Word> items[kItems];
    FS_UNROLL
    for (int i = 0; i < kItems; ++i) items[i] = {keys_[i], stripe.position(i), {}};
    shared_.sorter.sort(items, *shared_.length, order_);
  }

  template <class Stored, int N>
  FS_DEVICE void stage_payloads(Stripe<N> stripe) const {
    WordFor<Stored> payloads[N];
    load_stripe<Stored>(payloads, job_.source.payloads, row_.sink, 1, stripe);
    FS_UNROLL
    for (int i = 0; i < N; ++i) staged<WordFor<Stored>>()[stripe.position(i)] = payloads[i];
  }

  FS_DEVICE u32 find_wanted() const {
    const u32 length = *shared_.length;
    const auto key_at = [&](u32 slot) { return shared_.sorter.at(slot).key; };
    const u32 nans = job_.wanted.counts_nans() ? order_.nans_in_sorted(length, key_at) : 0;
    return job_.wanted.first(row_.sink, length, nans);
  }

  // Calls write(offset in the row's output, ordered key, position) for each key.
  template <class Write>
  FS_DEVICE void for_each_sorted(Write write) const {
    const u32 length = *shared_.length - u32(job_.rows.dropped);
    const u32 step = u32(job_.rows.sink.step);  // The plan keeps a row's span within 32 bits.
    const u32 first = job_.wanted.count() == 1 ? find_wanted() : 0;
    FS_NO_UNROLL
    for (u32 slot = thread_index(); slot < length; slot += block_threads()) {
      const auto item = shared_.sorter.at(first + slot);
      write(slot * step, item.key, item.index);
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
      if (sink.keys && sink.payload_bytes == 8 && !job_.staged_payload_bytes) {
        // The usual case, with no test left in its loop.
        u64* indices = static_cast<u64*>(sink.payloads) + row.sink;
        return for_each_sorted([&](u32 at, Word key, u32 position) {
          keys[at] = Key(order_.bits_of(key));
          indices[at] = row.first_index + position;
        });
      }
      if (sink.payloads) return with_width<u64>(sink.payload_bytes, store_with);
      store_with(None{});
    });
  }

  // Only ordered words are kept on chip, so a row with -0.0 or NaNs reads those a second time.
  FS_DEVICE void restore_ambiguous_keys() const {
    for_each_sorted([&](u32 at, Word key, u32 position) {
      if (!order_.is_ambiguous(key)) return;
      const i64 from = row_.source + position * job_.rows.source.step;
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
FS_KERNEL(kSorterThreadBound<Word>, 1)
block_rows_kernel(FS_PARAMETER BlockJob job) {
  if (is_closed(job.gate)) return;
  const Rows rows{job.rows, job.list};
  for (u32 row = block_index(); row < u32(rows.count()); row += grid_blocks()) {
    RowBlock<Word>(job).sort(rows, row);
  }
}

}  // namespace fastsort
