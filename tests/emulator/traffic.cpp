#include "traffic.h"

#include <algorithm>

namespace fastsort::emulator {
namespace {

constexpr u32 kSectorBytes = 32;
constexpr u32 kBanks = 32;
constexpr u32 kBankBytes = 4;

// Turns addresses into the distinct `unit`-sized pieces that they lie in, and returns how many.
u32 keep_distinct(u64* addresses, u32 count, u32 unit) {
  for (u32 index = 0; index < count; ++index) addresses[index] /= unit;
  std::sort(addresses, addresses + count);
  return static_cast<u32>(std::unique(addresses, addresses + count) - addresses);
}

}  // namespace

void WarpTraffic::add(const void* code, u32 lane, u64 address, u32 bytes, Access kind,
                      bool shared) {
  auto instruction = std::find_if(instructions_.begin(), instructions_.end(),
                                  [=](const Instruction& seen) { return seen.code == code; });
  if (instruction == instructions_.end()) {
    instruction = instructions_.insert(instruction, {code, {}, {}});
  }
  const u32 execution = instruction->executions[lane]++;
  if (execution == instruction->requests.size()) {
    instruction->requests.push_back(static_cast<u32>(requests_.size()));
    requests_.push_back({bytes, kind, shared, 0, {}});
  }
  Request& request = requests_[instruction->requests[execution]];
  request.addresses[request.lanes++] = address;
}

u32 WarpTraffic::sectors(Request& request) {
  return keep_distinct(request.addresses, request.lanes, kSectorBytes);
}

// Lanes on one word share a pass, as for a broadcast. That flatters atomics on one address.
u32 WarpTraffic::bank_conflicts(Request& request) {
  const u32 unit = std::max(request.bytes, kBankBytes);
  const u32 units_per_pass = kBanks * kBankBytes / unit;
  const u32 units = keep_distinct(request.addresses, request.lanes, unit);
  u32 load[kBanks] = {};
  for (u32 index = 0; index < units; ++index) ++load[request.addresses[index] % units_per_pass];
  return *std::max_element(load, load + kBanks) - (units + units_per_pass - 1) / units_per_pass;
}

void WarpTraffic::count_into(Counters& counters) {
  for (Request& request : requests_) {
    if (request.shared) {
      ++counters.shared_requests;
      counters.bank_conflicts += bank_conflicts(request);
    } else if (request.kind == Access::kRead) {
      ++counters.read_requests;
      counters.read_sectors += sectors(request);
    } else {
      ++counters.write_requests;
      counters.written_sectors += sectors(request);
    }
  }
  clear();
}

void WarpTraffic::clear() {
  instructions_.clear();
  requests_.clear();
}

}  // namespace fastsort::emulator
