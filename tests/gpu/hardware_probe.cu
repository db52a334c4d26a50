// Calls each function of hardware.cuh. Built for the GPU and for the emulator, to compare them.
#include <cstdio>
#include <exception>

#include "core/hardware.cuh"
#include "core/runtime.cuh"

namespace fastsort {
namespace {

constexpr LaunchShape kShape = {4, 64, 56 << 10};  // Shared memory that needs the opt-in.

struct Probe {
  const u64* inputs;
  u64* results;  // A row per function, and a column per thread.
  u64* words;    // Zeroed: a ticket counter, then two words per block.
};

// What the atomics leave in shared memory, which does not depend on their order.
template <class T, class Record>
FS_DEVICE void probe_atomics(T value, Record& record) {
  T* words = reinterpret_cast<T*>(shared_memory() + kShape.shared_bytes) - 4;
  sync_block();
  if (thread_index() < 4) words[thread_index()] = 0;
  sync_block();
  atomic_add(words, value);
  atomic_or(words + 1, value);
  atomic_max(words + 2, value);
  for (T seen = 0;;) {
    const T found = atomic_compare_swap(words + 3, seen, static_cast<T>(seen ^ value));
    if (found == seen) break;
    seen = found;
  }
  sync_block();
  for (int word = 0; word < 4; ++word) record(words[word]);
  sync_block();
  // Every value but one is handed back, and that one stays.
  atomic_add(words, atomic_exchange(words + 1, value));
  sync_block();
  record(T(words[0] + words[1]));
}

// Blocks pass a count along in ticket order, and each records it under its ticket.
FS_DEVICE void probe_relay(const Probe& probe, u64* row) {
  if (thread_index() != 0) return;
  const u64 ticket = add_between_fences(reinterpret_cast<u32*>(probe.words), 1);
  u64* count = probe.words + 1 + 2 * ticket;
  u64 received = 0;
  if (ticket > 0) {
    while (!load_relaxed(reinterpret_cast<u32*>(count - 1))) spin_pause();
    fence_device();
    received = load_relaxed(count - 2);
  }
  store_relaxed(count, received + (u64{1} << 40));
  fence_device();
  store_relaxed(reinterpret_cast<u32*>(count + 1), 1u);
  row[ticket] = received;
}

FS_KERNEL(64, 1) probe_hardware(FS_PARAMETER Probe probe) {
  assume_block_threads(64);
  const u32 column = block_index() * block_threads() + thread_index();
  const u32 columns = grid_blocks() * block_threads();
  const u64 wide = in_global(probe.inputs)[column];
  const u32 narrow = static_cast<u32>(wide);
  u64* row = probe.results;
  auto record = [&](u64 value) {
    row[column] = value;
    row += columns;
  };

  record(ballot(wide & 1));
  record(block_any(narrow % 128 == 0));
  record(shuffle(narrow, narrow >> 26));
  record(shuffle(wide, 31));
  record(shuffle_up(narrow, 1));
  record(shuffle_up(wide, 16));
  record(shuffle_xor(narrow, 5));
  record(shuffle_xor(wide, 31));
  record(match_value(narrow));
  record(match_byte(narrow));
  record(warp_or(narrow));
  record(warp_max(narrow));
  record(warp_sum(narrow));
  record(add_lower_lane(narrow, 4));
  record(count_ones(narrow));
  record(bit_length(narrow));
  record(bit_length(wide));
  record(multiply_high(narrow, ~narrow));
  record(multiply_high(wide, ~wide));
  record(multiply_add(narrow, ~narrow, narrow >> 7));

  u64* exchange = reinterpret_cast<u64*>(shared_memory());
  exchange[thread_index()] = wide;
  sync_warp();
  record(exchange[thread_index() ^ 1]);
  sync_block();
  record(exchange[thread_index() ^ 32]);

  probe_atomics(narrow, record);
  probe_atomics(wide, record);
  probe_relay(probe, row);
}

}  // namespace
}  // namespace fastsort

// Enqueues on device 0's default stream, and returns whether it could.
extern "C" __attribute__((visibility("default"))) bool run_hardware_probe(
    const fastsort::u64* inputs, fastsort::u64* results, fastsort::u64* words) {
  using namespace fastsort;
  try {
    const Stream stream = {0, 0};
    zero_async(stream, words, (1 + 2 * kShape.blocks) * sizeof(u64));
    launch<probe_hardware>(stream, "probe_hardware", kShape, Probe{inputs, results, words});
    return true;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return false;
  }
}
