// The twin of csrc/core/runtime.cu, and the checks that a driver makes before a launch.
#include <algorithm>
#include <cstring>
#include <mutex>
#include <optional>
#include <utility>

#include "control.h"
#include "memory.h"
#include "random.h"
#include "scheduler.h"

namespace fastsort {
namespace emulator {
namespace {

constexpr u32 kMaxGridBlocks = 0x7fffffff;
constexpr size_t kMaxParameterBytes = 4096;
constexpr u32 kReservedSharedBytesPerBlock = 1024;

// Held for a whole launch. Its holder never needs Python's lock.
std::mutex device_mutex;
DeviceLimits card = kDefaultCard;
u64 chosen_seed = 0;
Random launch_seeds(0);
u32 forced_resident_blocks = 0;

thread_local std::optional<std::vector<LaunchRecord>> records;

// Counts the no-ops that FS_KERNEL put before the entry point. Padding adds fewer than a warp.
u32 declared_max_threads(const void* kernel) {
  constexpr u8 kNoOperation = 0x90;
  u32 count = 0;
  for (const u8* code = static_cast<const u8*>(kernel); *--code == kNoOperation;) ++count;
  return count / kWarpSize * kWarpSize;
}

void require_at_most(u64 value, u64 limit, const std::string& what) {
  if (value <= limit) return;
  throw std::runtime_error("invalid launch: " + std::to_string(value) + " " + what + " " +
                           std::to_string(limit));
}

void check_limits(const Launch& launch) {
  const auto [blocks, threads, shared_bytes] = launch.shape;
  if (blocks == 0) throw std::runtime_error("invalid launch: the grid is empty");
  if (threads == 0 || threads % kWarpSize) {
    throw std::runtime_error("invalid launch: " + std::to_string(threads) +
                             " threads are not whole warps");
  }
  require_at_most(blocks, kMaxGridBlocks, "blocks, but a grid holds");
  require_at_most(threads, kMaxBlockThreads, "threads, but a block holds");
  require_at_most(threads, declared_max_threads(launch.kernel), "threads, but FS_KERNEL allows");
  require_at_most(shared_bytes, card.shared_bytes_per_block,
                  "bytes of shared memory, but the card allows");
  require_at_most(launch.parameter_bytes, kMaxParameterBytes,
                  "bytes of parameter, but CUDA allows");
}

u32 choose_resident_blocks(LaunchShape shape, u64 seed) {
  const bool two_fit = 2 * (shape.shared_bytes + kReservedSharedBytesPerBlock) <=
                       static_cast<u32>(card.shared_bytes_per_multiprocessor);
  const u32 extra = two_fit ? Random(~seed).below(card.multiprocessors + 1) : 0;
  const u32 wanted = forced_resident_blocks ? forced_resident_blocks : card.multiprocessors + extra;
  return std::min({wanted, shape.blocks, kMaxResidentBlocks});
}

}  // namespace

void run(const Launch& launch) {
  const std::lock_guard lock(device_mutex);
  Counters counters;
  try {
    check_limits(launch);
    // A copy inside the module, whose reads the counters take for constants.
    alignas(64) static char parameter[kMaxParameterBytes];
    Launch staged = launch;
    staged.parameter = std::memcpy(parameter, launch.parameter, launch.parameter_bytes);
    const u64 seed = launch_seeds.next();
    run_grid(staged, choose_resident_blocks(launch.shape, seed), seed,
             records ? &counters : nullptr);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(std::string("fastsort: ") + launch.name + " (emulator seed " +
                             std::to_string(chosen_seed) + "): " + error.what());
  }
  if (records) records->push_back({launch.name, launch.shape, counters});
}

void set_card(const DeviceLimits& limits) {
  if (limits.multiprocessors < 1 ||
      static_cast<u32>(limits.shared_bytes_per_block) > kMaxSharedBytes) {
    throw std::invalid_argument("a card has multiprocessors, and up to 256 KB of shared memory");
  }
  const std::lock_guard lock(device_mutex);
  card = limits;
}

void set_seed(u64 seed) {
  const std::lock_guard lock(device_mutex);
  chosen_seed = seed;
  launch_seeds = Random(seed);
}

void set_resident_blocks(u32 blocks) {
  const std::lock_guard lock(device_mutex);
  forced_resident_blocks = blocks;
}

void reset_counters() { records.emplace(); }

std::vector<LaunchRecord> read_counters() {
  if (!records) throw std::runtime_error("call reset_counters before read_counters");
  return *std::exchange(records, std::nullopt);
}

}  // namespace emulator

DeviceLimits probe_device(int) {
  const std::lock_guard lock(emulator::device_mutex);
  return emulator::card;
}

void zero_async(Stream, void* address, size_t bytes) {
  if (bytes) std::memset(address, 0, bytes);
  if (!emulator::records) return;
  emulator::Counters counters;
  counters.written_bytes = bytes;
  emulator::records->push_back({"memset", {}, counters});
}

}  // namespace fastsort
