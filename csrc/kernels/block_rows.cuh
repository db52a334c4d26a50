// Rows, segments and groups of buckets that fit in shared memory: one block sorts each.
#pragma once

#include "../block/sort.cuh"
#include "../keys.cuh"
#include "../on_chip.cuh"

namespace fastsort {

template <class Word>
struct BlockShared {
  Row* row;
  BlockSorter<Word> sorter;
  u8* payloads;  // In the order of the input.

  template <class Arena>
  FS_HOST_DEVICE BlockShared(Arena& arena, u32 threads, int payload_bytes)
      : row(arena.template take<Row>(1)),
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
    order_.apply(keys_);
    shared_.sorter.group(keys_, length, job_.plan);
    store();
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
    load_key_stripe(keys_, source.keys, job_.key.bytes, row_.source, job_.rows.source.step, stripe);
    if (!job_.staged_payload_bytes) return;
    with_width<u64>(source.payload_bytes, [&](auto type) {
      using Stored = decltype(type);
      const Stored* payloads = static_cast<const Stored*>(source.payloads) + row_.sink;
      const u32 length = u32(row_.length);
      for (u32 i = thread_index(); i < length; i += block_threads()) {
        staged<WordFor<Stored>>()[i] = payloads[i];
      }
    });
  }

  FS_DEVICE void store() const {
    const auto frame = shared_.sorter.frame();
    const Row row = row_;
    const Records& sink = job_.sink;
    with_key_width<Word>(job_.key.bytes, [&](auto key_type) {
      using Key = decltype(key_type);
      Key* keys = static_cast<Key*>(sink.keys) + row.sink;
      const auto store_with = [&](auto store_payload) {
        FS_NO_UNROLL
        for (u32 slot = thread_index(); slot < u32(row.length); slot += block_threads()) {
          const auto [key, position, rank] = shared_.sorter.at(slot, frame);
          const i64 at = rank * job_.rows.sink.step;
          if (sink.keys) keys[at] = original_bits<Key>(key, row, position);
          store_payload(at, position);
        }
      };
      if (!sink.payloads) return store_with([](i64, u32) {});
      with_width<u64>(sink.payload_bytes, [&](auto payload_type) {
        using Stored = decltype(payload_type);
        Stored* payloads = static_cast<Stored*>(sink.payloads) + row.sink;
        store_with([&](i64 at, u32 position) { payloads[at] = Stored(payload_of(row, position)); });
      });
    });
  }

  // Only ordered words are kept on chip, so a zero or a NaN is read a second time.
  template <class Key>
  FS_DEVICE Key original_bits(Word ordered, const Row& row, u32 position) const {
    if (order_.is_reversible(ordered)) return Key(order_.bits_of(ordered));
    const i64 offset = row.source + position * job_.rows.source.step;
    return static_cast<const Key*>(job_.source.keys)[job_.source.key_index(offset)];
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
