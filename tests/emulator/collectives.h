// The results of warp collectives.
#pragma once

#include <algorithm>

#include "lane.h"

namespace fastsort::emulator {

template <class Combine>
void reduce_lanes(Lane* lanes, Combine combine) {
  u64 result = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) result = combine(result, lanes[lane].value, lane);
  for (int lane = 0; lane < kWarpSize; ++lane) lanes[lane].value = result;
}

inline void shuffle_lanes(Lane* lanes) {
  u64 values[kWarpSize];
  for (int lane = 0; lane < kWarpSize; ++lane) values[lane] = lanes[lane].value;
  for (int lane = 0; lane < kWarpSize; ++lane) lanes[lane].value = values[lanes[lane].source];
}

inline void match_bytes(Lane* lanes) {
  u32 holders[256] = {};
  for (int lane = 0; lane < kWarpSize; ++lane) holders[lanes[lane].value] |= 1u << lane;
  for (int lane = 0; lane < kWarpSize; ++lane) lanes[lane].value = holders[lanes[lane].value];
}

inline void match_values(Lane* lanes) {
  u32 values[kWarpSize];
  for (int lane = 0; lane < kWarpSize; ++lane) values[lane] = static_cast<u32>(lanes[lane].value);
  for (int lane = 0; lane < kWarpSize; ++lane) {
    u32 peers = 0;
    for (int other = 0; other < kWarpSize; ++other) {
      peers |= u32{values[other] == values[lane]} << other;
    }
    lanes[lane].value = peers;
  }
}

// Replaces each lane's operand by its result.
inline void resolve_collective(Wait wait, Lane* lanes) {
  switch (wait) {
    case Wait::kBallot:
      return reduce_lanes(lanes,
                          [](u64 votes, u64 vote, int lane) { return votes | vote << lane; });
    case Wait::kWarpOr:
      return reduce_lanes(lanes, [](u64 a, u64 b, int) { return a | b; });
    case Wait::kWarpMax:
      return reduce_lanes(lanes, [](u64 a, u64 b, int) { return std::max(a, b); });
    case Wait::kWarpSum:
      return reduce_lanes(lanes, [](u64 a, u64 b, int) { return a + b; });
    case Wait::kShuffle:
      return shuffle_lanes(lanes);
    case Wait::kMatchByte:
      return match_bytes(lanes);
    case Wait::kMatchValue:
      return match_values(lanes);
    default:
      return;
  }
}

}  // namespace fastsort::emulator
