// Where launches go: onto a stream, or into a list for `explain` and for sizing the workspace.
#pragma once

#include <string>
#include <vector>

#include "core/types.h"

namespace fastsort {

struct Launch {
  std::string name;
  LaunchShape shape;
  u32 tile_keys;
};

struct Queue {
  Stream stream{};
  bool rehearsal = false;
  std::vector<Launch> rehearsed{};
};

// Lets an earlier kernel decide whether a launch works, and on how much, so the host need not wait.
struct Gate {
  const u32* word = nullptr;  // Null: always open.
  u32 open_value = 0;
  const u32* length = nullptr;  // Optional: how many of a single row's keys are there, at least 1.
};

}  // namespace fastsort
