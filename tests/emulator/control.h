// What tests can set and read. Settings are shared by all threads; counters are per thread.
#pragma once

#include <string>
#include <vector>

#include "core/runtime.cuh"

namespace fastsort::emulator {

// Zero in every build but the checked one, except for the bytes that a memset writes.
struct Counters {
  u64 read_bytes = 0;
  u64 written_bytes = 0;
  u64 control_bytes = 0;  // Atomics and relaxed accesses to global memory.
  u64 read_requests = 0;
  u64 write_requests = 0;
  u64 read_sectors = 0;
  u64 written_sectors = 0;
  u64 shared_requests = 0;
  u64 bank_conflicts = 0;  // Passes over the banks beyond the fewest that the bytes need.
};

struct LaunchRecord {
  std::string name;
  LaunchShape shape;
  Counters counters;
};

// An H100's limits, on few enough multiprocessors for small inputs to fill them.
inline const DeviceLimits kDefaultCard{"Emulator", 90, 4, 227 << 10, 228 << 10, 50 << 20};

void set_card(const DeviceLimits& card);
void set_seed(u64 seed);
// 0 lets the seed choose, from one block per multiprocessor up to two.
void set_resident_blocks(u32 blocks);

// Launches are recorded from reset_counters until read_counters.
void reset_counters();
std::vector<LaunchRecord> read_counters();

}  // namespace fastsort::emulator
