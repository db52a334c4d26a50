// Groups ids of a known range: by a counting sort if one digit holds them, or else around a sort.
//
// The counting sort gives each block one stretch of the ids in both of its kernels. The second adds
// up the first one's counts for itself, so nothing is zeroed and no block waits for another.
#include "block/rank.cuh"
#include "core/enqueue.cuh"
#include "routes/groups/api.h"

namespace fastsort {

using GroupStripe = Stripe<kGroupItems>;

// Calls `visit` with the beginning and the length of each tile of this block's stretch.
template <class Visit>
FS_DEVICE void visit_stretch(const GroupJob& job, i64 stretch, Visit visit) {
  const i64 end = min((block_index() + 1) * stretch, job.length);
  FS_NO_UNROLL
  for (i64 begin = block_index() * stretch; begin < end; begin += kGroupTile) {
    visit(begin, u32(min(end - begin, i64(kGroupTile))));
  }
}

struct StretchedJob {
  GroupJob job;
  i64 stretch;

  explicit StretchedJob(const GroupJob& whole)
      : job(whole), stretch(divide_up(job.length, i64(job.blocks) * kGroupTile) * kGroupTile) {}
};

struct ReadShared {
  u32* counts;

  template <class Arena>
  FS_HOST_DEVICE explicit ReadShared(Arena& arena) : counts(arena.template take<u32>(kRadix)) {}
};

// An id that fails its check becomes 0, so that no later kernel writes out of bounds.
FS_DEVICE void load_checked_ids(u64 (&ids)[kGroupItems], const GroupJob& job, i64 begin,
                                GroupStripe stripe) {
  const Column& column = job.ids;
  with_width<u64>(column.key.bytes, [&](auto type) {
    load_stripe<decltype(type)>(ids, as<void>(column.keys), begin * column.step, column.step,
                                stripe);
  });
  // Read without its sign, a negative id is at least the sign bit.
  const u64 limit = column.key.flip ? min(u64(job.size), column.key.flip) : u64(job.size);
  const u32 strays = bits_where<kGroupItems>([&](int i) { return ids[i] >= limit; });
  if (!strays) return;
  fail("group_by: ids must be at least 0 and below size");
  FS_UNROLL
  for (u64& id : ids) id = 0;
}

FS_KERNEL(kGroupThreads, kGroupBlocks)
read_ids_kernel(FS_PARAMETER StretchedJob stretched) {
  assume_block_threads(kGroupThreads);
  const GroupJob& job = stretched.job;
  u32* counts = carve_shared<ReadShared>().counts;
  fill_in_block(counts, kRadix, 0u);
  sync_block();
  visit_stretch(job, stretched.stretch, [&](i64 begin, u32 length) {
    const GroupStripe stripe(length);
    u64 ids[kGroupItems];
    load_checked_ids(ids, job, begin, stripe);
    with_width<u64>(job.narrow_bytes, [&](auto type) {
      using Narrow = decltype(type);
      Narrow* narrow = as<Narrow>(job.narrow_ids) + begin;
      stripe.for_each([&](int i) { narrow[stripe.position(i)] = Narrow(ids[i]); });
    });
    if (job.counts) stripe.for_each([&](int i) { atomic_add(counts + u32(ids[i]), 1u); });
  });
  sync_block();
  if (job.counts && thread_index() < kRadix) {
    as<u32>(job.counts)[block_index() * kRadix + thread_index()] = counts[thread_index()];
  }
}

struct PlaceShared {
  u32* partials;
  u32* totals;
  u32* earlier;  // Each group's members in the stretches before this block's.
  u32* offsets;  // For each group: from a slot of the sorted tile to its place in the order.
  TileRanker ranker;
  u32* members;  // Each has its position in the tile, above its id.

  template <class Arena>
  FS_HOST_DEVICE explicit PlaceShared(Arena& arena)
      : partials(arena.template take<u32>(kWarpSize)),
        totals(arena.template take<u32>(2 * kRadix)),
        earlier(totals + kRadix),
        offsets(arena.template take<u32>(kRadix)),
        ranker(arena, kGroupThreads),
        members(arena.template take<u32>(kGroupTile)) {}
};

// Thread g gets the place in the order of this block's first member of group g.
FS_DEVICE u32 add_up_counts(const GroupJob& job, const PlaceShared& shared) {
  constexpr u32 kQuads = kRadix / 4;
  constexpr u32 kBatch = 8;
  fill_in_block(shared.totals, 2 * kRadix, 0u);
  Quad totals{};
  Quad earlier{};
  FS_NO_UNROLL
  for (u32 first = thread_index(); first < job.blocks * kQuads; first += kBatch * kGroupThreads) {
    Quad counts[kBatch];
    FS_UNROLL
    for (u32 i = 0; i < kBatch; ++i) {
      const u32 quad = first + i * kGroupThreads;
      counts[i] = quad < job.blocks * kQuads ? as<const Quad>(job.counts)[quad] : Quad{};
    }
    FS_UNROLL
    for (u32 i = 0; i < 4 * kBatch; ++i) {
      const u32 count = counts[i / 4].words[i % 4];
      totals.words[i % 4] += count;
      if (first + i / 4 * kGroupThreads < block_index() * kQuads) earlier.words[i % 4] += count;
    }
  }
  sync_block();
  FS_UNROLL
  for (u32 i = 0; i < 4; ++i) {
    atomic_add(shared.totals + thread_index() % kQuads * 4 + i, totals.words[i]);
    atomic_add(shared.earlier + thread_index() % kQuads * 4 + i, earlier.words[i]);
  }
  sync_block();
  const bool owns_group = thread_index() < kRadix;
  const u32 offset =
      block_exclusive_sum(owns_group ? shared.totals[thread_index()] : 0, shared.partials);
  if (block_index() == 0 && thread_index() <= job.size) {
    store_integer(as<void>(job.offsets), job.index_bytes, thread_index(), u64(offset));
  }
  return owns_group ? offset + shared.earlier[thread_index()] : 0;
}

FS_KERNEL(kGroupThreads, kGroupBlocks)
place_ids_kernel(FS_PARAMETER StretchedJob stretched) {
  assume_block_threads(kGroupThreads);
  const GroupJob& job = stretched.job;
  const auto shared = carve_shared<PlaceShared>();
  u32 next = add_up_counts(job, shared);
  visit_stretch(job, stretched.stretch, [&](i64 begin, u32 length) {
    const GroupStripe stripe(length);
    u32 ids[kGroupItems];
    load_stripe<u8>(ids, as<void>(job.narrow_ids), begin, 1, stripe);
    shared.ranker.count(ids, stripe);
    const DigitRun run = shared.ranker.scan();
    if (thread_index() < kRadix) shared.offsets[thread_index()] = next - run.begin();
    next += run.keys();
    sync_block();
    shared.ranker.rank(ids, stripe, [&](int i, u32 slot) {
      shared.members[slot] = stripe.position(i) << kDigitBits | ids[i];
    });
    sync_block();
    with_width<u64>(job.index_bytes, [&](auto type) {
      stripe.for_each([&](int i) {
        const u32 member = shared.members[stripe.position(i)];
        as<decltype(type)>(job.order)[shared.offsets[u8(member)] + stripe.position(i)] =
            u32(begin) + (member >> kDigitBits);
      });
    });
  });
}

// Neighbouring groups search along the same path, so L1 serves all but the last few steps.
FS_KERNEL(kGroupThreads, kGroupBlocks)
find_offsets_kernel(FS_PARAMETER GroupJob job) {
  const i64 group = grid_thread_index();
  if (group > job.size) return;
  i64 before = 0;
  for (i64 step = i64(1) << bit_length(u64(job.length)); step /= 2;) {
    const i64 last = min(before + step, job.length) - 1;
    if (load_integer<u64>(as<void>(job.narrow_ids), job.narrow_bytes, last) < u64(group)) {
      before = last + 1;
    }
  }
  store_integer(as<void>(job.offsets), job.index_bytes, group, u64(before));
}

void read_ids(Queue& queue, const GroupJob& job) {
  const LaunchShape shape{job.blocks, kGroupThreads, shared_bytes<ReadShared>()};
  enqueue<read_ids_kernel>(queue, "read_ids", shape, kGroupTile, StretchedJob(job));
}

void place_ids(Queue& queue, const GroupJob& job) {
  const LaunchShape shape{job.blocks, kGroupThreads, shared_bytes<PlaceShared>()};
  enqueue<place_ids_kernel>(queue, "place_ids", shape, kGroupTile, StretchedJob(job));
}

void find_offsets(Queue& queue, const GroupJob& job) {
  const LaunchShape shape{u32(job.size / kGroupThreads + 1), kGroupThreads, 0};
  enqueue<find_offsets_kernel>(queue, "find_offsets", shape, 0, job);
}

}  // namespace fastsort
