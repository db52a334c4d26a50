// Lays out arrays in the caller's memory.
#pragma once

#include "core/hardware.cuh"

namespace fastsort {

// Hands out consecutive parts of the caller's workspace. With a null base it only measures,
// and its addresses point nowhere.
class Workspace {
 public:
  explicit Workspace(void* base)
      : base_(base ? reinterpret_cast<std::uintptr_t>(base) : kAlignment) {}

  template <class T = u8>
  FS_HOST_DEVICE T* take(size_t count) {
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

// Hands out arrays of one length from two that are idle for a while, or else from the workspace.
// Its choices depend on widths alone, so a plan's workspace serves every shorter input too.
class Lender {
 public:
  struct Spare {
    void* array;
    int bytes;  // For each element.
  };

  explicit Lender(size_t length, Spare first = {}, Spare second = {})
      : length_(length), spares_{first, second} {}

  void* take(int bytes, Workspace& workspace) {
    for (Spare& spare : spares_) {
      if (!bytes || spare.bytes < bytes) continue;
      // The rest starts on a line of its own, which costs less than a byte for each element.
      const Spare lent = spare;
      const std::uintptr_t end = reinterpret_cast<std::uintptr_t>(lent.array) + length_ * bytes;
      spare = {reinterpret_cast<void*>((end + kLine - 1) / kLine * kLine), lent.bytes - bytes - 1};
      return lent.array;
    }
    return workspace.take(length_ * bytes);
  }

 private:
  static constexpr size_t kLine = 128;
  size_t length_;
  Spare spares_[2];
};

}  // namespace fastsort
