// Groups one warp's accesses into requests, and counts their sectors and bank conflicts.
//
// Lanes run one after another, so a request is taken to be each lane's n-th execution of one
// instruction since the warp last converged.
#pragma once

#include <vector>

#include "control.h"
#include "lane.h"

namespace fastsort::emulator {

class WarpTraffic {
 public:
  // `address` is an offset if `shared`.
  void add(const void* code, u32 lane, u64 address, u32 bytes, Access kind, bool shared);
  void count_into(Counters& counters);
  void clear();

 private:
  struct Request {
    u32 bytes;
    Access kind;
    bool shared;
    u32 lanes;
    u64 addresses[kWarpSize];
  };
  struct Instruction {
    const void* code;
    u32 executions[kWarpSize];
    std::vector<u32> requests;
  };

  static u32 sectors(Request& request);
  static u32 bank_conflicts(Request& request);

  std::vector<Instruction> instructions_;
  std::vector<Request> requests_;
};

}  // namespace fastsort::emulator
