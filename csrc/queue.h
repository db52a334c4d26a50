// Where launches go: onto a stream, or into a list for `explain` and for sizing the workspace.
#pragma once

#include <string>
#include <vector>

#include "types.h"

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

// Hands out consecutive parts of the caller's workspace. With a null base it only measures,
// and its addresses point nowhere.
class Workspace {
 public:
  explicit Workspace(void* base)
      : base_(base ? reinterpret_cast<std::uintptr_t>(base) : kAlignment) {}

  template <class T = u8>
  T* take(size_t count) {
    const std::uintptr_t address = base_ + used_;
    used_ += (count * sizeof(T) + kAlignment - 1) / kAlignment * kAlignment;
    return reinterpret_cast<T*>(address);
  }
  void* base() const { return reinterpret_cast<void*>(base_); }
  size_t used() const { return used_; }

 private:
  static constexpr size_t kAlignment = 128;
  std::uintptr_t base_;
  size_t used_ = 0;
};

// Lets an earlier kernel decide whether a launch does anything, so that the host need not wait.
struct Gate {
  const u32* word = nullptr;  // Null: always open.
  u32 open_value = 0;
};

}  // namespace fastsort
