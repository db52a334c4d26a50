// SplitMix64: every scheduling decision draws a number, so it has to be cheap.
#pragma once

#include "core/types.h"

namespace fastsort::emulator {

class Random {
 public:
  explicit Random(u64 seed) : state_(seed) {}

  u64 next() {
    u64 bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }

  u32 below(size_t limit) { return static_cast<u32>((next() >> 32) * limit >> 32); }
  bool one_in(u32 chances) { return below(chances) == 0; }

 private:
  u64 state_;
};

}  // namespace fastsort::emulator
