// Copies out a row whose sample was in order, and checks every key on the way.
#include "core/keys.cuh"
#include "routes/buckets/job.cuh"

namespace fastsort::buckets {

// Copies the tile that the outputs hold from `begin` on. Returns whether it was in order.
template <class Word>
FS_DEVICE bool copy_tile(const Job& job, u32 begin, u32 length, bool reversed) {
  const Stripe<kCopyItems> stripe(min(length - begin, kCopyTile));
  const i64 step = reversed ? -job.rows.source.step : job.rows.source.step;
  const u32 first = reversed ? length - 1 - begin : begin;
  const i64 offset = first * job.rows.source.step;
  Word keys[kCopyItems];
  Word following[kCopyItems];
  load_stripe<Word>(keys, job.source.keys, offset, step, stripe);
  const Stripe<kCopyItems> followed(min(length - 1 - begin, kCopyTile));
  load_stripe<Word>(following, job.source.keys, offset + step, step, followed);

  const auto index = [&](int i) {
    return reversed ? first - stripe.position(i) : first + stripe.position(i);
  };
  const Records& sink = job.sink;
  const Stripe<kCopyItems> written(length - u32(job.rows.dropped) - begin);
  if (sink.keys) {
    written.for_each(
        [&](int i) { (static_cast<Word*>(sink.keys) + begin)[stripe.position(i)] = keys[i]; });
  }
  if (sink.payloads) {
    u64 payloads[kCopyItems];
    stripe.for_each([&](int i) { payloads[i] = index(i); });
    if (job.source.payloads) {
      with_width<u64>(job.source.payload_bytes, [&](auto type) {
        load_stripe<decltype(type)>(payloads, job.source.payloads, first, reversed ? -1 : 1,
                                    stripe);
      });
    }
    with_width<u64>(sink.payload_bytes, [&](auto type) {
      auto* stored = static_cast<decltype(type)*>(sink.payloads) + begin;
      written.for_each([&](int i) { stored[stripe.position(i)] = decltype(type)(payloads[i]); });
    });
  }

  const KeyOrder<Word> order(job.key, sizeof(Word));
  order.apply(keys);
  order.apply(following);
  bool in_order = true;
  followed.for_each([&](int i) {
    // Reversing would swap ties.
    in_order &= reversed ? keys[i] < following[i] : keys[i] <= following[i];
  });
  return in_order;
}

template <class Word>
FS_KERNEL(kCopyThreads, kCopyBlocks)
copy_ordered_kernel(FS_PARAMETER Job job) {
  State& state = *job.state;
  if (is_closed({&state.copy, 1})) return;
  const u32 length = u32(job.rows.length_now());
  const u32* sorts = state.prefers_plain ? &state.plain : &state.buckets;
  for (u32 begin = block_index() * kCopyTile; begin < length; begin += grid_blocks() * kCopyTile) {
    const bool given_up = thread_index() == 0 && load_relaxed(sorts);
    if (block_any(!copy_tile<Word>(job, begin, length, state.reversed) || given_up)) {
      if (thread_index() == 0) state.open_sort(state.prefers_plain);
      return;
    }
  }
}

void enqueue_copy(Queue& queue, const Job& job) {
  const u32 blocks = min(job.plan.streaming_blocks, divide_up(u32(job.rows.length), kCopyTile));
  with_word_type(job.key.bytes, [&](auto word) {
    enqueue<copy_ordered_kernel<decltype(word)>>(queue, "copy_ordered", {blocks, kCopyThreads, 0},
                                                 kCopyTile, job);
  });
}

}  // namespace fastsort::buckets
