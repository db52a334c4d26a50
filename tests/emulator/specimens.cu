#include "specimens.h"

#include "core/hardware.cuh"
#include "core/runtime.cuh"

namespace fastsort::emulator {
namespace {

struct Specimen {
  u32* data;
  u32 argument;
};

struct OversizeSpecimen : Specimen {
  u8 padding[4096];
};

struct alignas(16) Vector {
  u32 words[4];
};

enum Separator : u32 { kNothing, kBallot, kSyncWarp, kSyncBlock, kBlockAny };

template <class T = u32>
FS_DEVICE T* shared() {
  return reinterpret_cast<T*>(shared_memory());
}

FS_DEVICE void separate(u32 separator) {
  if (separator == kBallot) ballot(true);
  if (separator == kSyncWarp) sync_warp();
  if (separator == kSyncBlock) sync_block();
  if (separator == kBlockAny) block_any(true);
}

// Each thread reads what the thread `Mask` away wrote.
template <class T, u32 Mask>
FS_KERNEL(64, 1)
exchange(FS_PARAMETER Specimen p) {
  shared<T>()[thread_index()] = static_cast<T>(thread_index());
  separate(p.argument);
  p.data[thread_index()] = shared<T>()[thread_index() ^ Mask];
}

FS_KERNEL(64, 1) overwrite_after_read(FS_PARAMETER Specimen p) {
  p.data[thread_index()] = *shared();
  separate(p.argument);
  if (thread_index() == 0) *shared() = 1;
}

FS_KERNEL(64, 1) read_after_atomics(FS_PARAMETER Specimen p) {
  if (thread_index() == 0) *shared() = 0;
  sync_block();
  atomic_add(shared(), 1u);
  separate(p.argument);
  p.data[thread_index()] = *shared();
}

FS_KERNEL(32, 1) write_shared(FS_PARAMETER Specimen p) {
  if (thread_index() == 0) shared()[static_cast<int>(p.argument)] = 1;
}

FS_KERNEL(32, 1) read_shared(FS_PARAMETER Specimen p) {
  p.data[thread_index()] = shared()[thread_index() * p.argument];
}

template <u32 MaxThreads, class Parameter>
FS_KERNEL(MaxThreads, 1)
write_global(FS_PARAMETER Parameter p) {
  if (thread_index() == 0) p.data[p.argument] = 1;
}

// Copies every `argument`-th of the first words to the 1,024th and on.
template <class T>
FS_KERNEL(64, 1)
gather(FS_PARAMETER Specimen p) {
  reinterpret_cast<T*>(p.data + 1024)[thread_index()] =
      reinterpret_cast<const T*>(p.data)[thread_index() * p.argument];
}

FS_KERNEL(32, 1) shift(FS_PARAMETER Specimen p) { p.data[thread_index()] = 1u << p.argument; }

FS_KERNEL(32, 1) give_up(FS_PARAMETER Specimen) { fail("the specimen gave up"); }

// Threads from `argument` on leave before the others meet.
template <Separator Meeting>
FS_KERNEL(64, 1)
leave_early(FS_PARAMETER Specimen p) {
  if (thread_index() >= p.argument) return;
  separate(Meeting);
  p.data[thread_index()] = 1;
}

FS_KERNEL(64, 1) two_barriers(FS_PARAMETER Specimen p) {
  if (thread_index() < p.argument) {
    sync_block();
  } else {
    sync_block();
  }
}

// Each block waits for the one before it: by ticket if `argument` is set, else by block_index.
FS_KERNEL(64, 1) chain(FS_PARAMETER Specimen p) {
  if (thread_index() == 0) *shared() = p.argument ? atomic_add(p.data, 1u) : block_index();
  sync_block();
  const u32 place = *shared();
  while (!block_any(place == 0 || load_relaxed(p.data + place))) spin_pause();
  if (thread_index() == 0) store_relaxed(p.data + place + 1, place + 1);
}

// The first block to come passes a word to the rest, raising the flag too soon if `argument` is
// set.
FS_KERNEL(32, 1) publish(FS_PARAMETER Specimen p) {
  if (thread_index() != 0) return;
  const u32 ticket = atomic_add(p.data, 1u);
  if (ticket == 0) {
    if (p.argument) store_relaxed(p.data + 1, 1u);
    p.data[2] = 7;
    store_relaxed(p.data + 1, 1u);
  }
  while (!load_relaxed(p.data + 1)) spin_pause();
  p.data[3 + ticket] = p.data[2];
}

FS_KERNEL(1024, 1) arrival_order(FS_PARAMETER Specimen p) {
  p.data[1 + atomic_add(p.data, 1u)] = block_index() * block_threads() + thread_index();
}

}  // namespace

void run_specimen(const std::string& name, LaunchShape shape, u32* data, u32 argument) {
  const Specimen specimen{data, argument};
#define FS_SPECIMEN(label, ...) \
  if (name == label) return launch<__VA_ARGS__>({}, label, shape, specimen)
  FS_SPECIMEN("exchange_lanes", exchange<u32, 1>);
  FS_SPECIMEN("exchange_bytes", exchange<u8, 1>);
  FS_SPECIMEN("exchange_warps", exchange<u64, 32>);
  FS_SPECIMEN("overwrite_after_read", overwrite_after_read);
  FS_SPECIMEN("read_after_atomics", read_after_atomics);
  FS_SPECIMEN("write_shared", write_shared);
  FS_SPECIMEN("read_shared", read_shared);
  FS_SPECIMEN("write_global", write_global<96, Specimen>);
  FS_SPECIMEN("gather", gather<u32>);
  FS_SPECIMEN("gather_vectors", gather<Vector>);
  FS_SPECIMEN("shift", shift);
  FS_SPECIMEN("give_up", give_up);
  FS_SPECIMEN("leave_before_ballot", leave_early<kBallot>);
  FS_SPECIMEN("leave_before_barrier", leave_early<kSyncBlock>);
  FS_SPECIMEN("two_barriers", two_barriers);
  FS_SPECIMEN("chain", chain);
  FS_SPECIMEN("publish", publish);
  FS_SPECIMEN("arrival_order", arrival_order);
  if (name == "memset") return zero_async({}, data, argument);
  if (name != "oversize_parameter") throw std::invalid_argument("no specimen is called " + name);
  launch<write_global<32, OversizeSpecimen>>({}, "oversize_parameter", shape,
                                             OversizeSpecimen{specimen, {}});
}

}  // namespace fastsort::emulator
