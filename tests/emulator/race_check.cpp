#include "race_check.h"

#include <cstdio>

namespace fastsort::emulator {
namespace {

constexpr u32 kWholeWord = ~0u;
constexpr const char* kAccessNames[] = {"read", "write", "atomic", "relaxed read"};

constexpr bool conflict(Access a, Access b) {
  return a == Access::kWrite || b == Access::kWrite ||
         (a == Access::kRead && b == Access::kAtomic) ||
         (a == Access::kAtomic && b == Access::kRead);
}

}  // namespace

void RaceCheck::start_block(u32 shared_bytes) {
  const u32 words = (shared_bytes + 3) / 4;
  if (words_.size() < words) words_.resize(words);
  first_byte_cell_.assign(words, kWholeWord);
  bytes_.clear();
  sync_block();
}

inline bool RaceCheck::is_ordered(const Record& earlier, u32 thread) const {
  return earlier.time < barrier_time_ || earlier.maker == thread ||
         (same_warp(earlier.maker, thread) && earlier.time < warp_time_[thread / kWarpSize]);
}

inline void RaceCheck::access_cell(Cell& cell, u32 offset, Access kind, u32 thread,
                                   const void* code) {
  for (u32 other = 0; other < cell.size(); ++other) {
    if (!conflict(kind, static_cast<Access>(other)) || is_ordered(cell[other], thread)) continue;
    char message[128];
    std::snprintf(message, sizeof message, "shared-memory race at byte %u: %s after %s by %s",
                  offset, kAccessNames[static_cast<int>(kind)], kAccessNames[other],
                  same_warp(cell[other].maker, thread) ? "another lane" : "another warp");
    fault(message, code, cell[other].code);
  }
  Record& record = cell[static_cast<int>(kind)];
  u32 maker = thread;
  if (!is_ordered(record, thread)) {
    maker = same_warp(record.maker, thread) ? kSeveralLanes + thread : kSeveralWarps;
  }
  record = {clock_, maker, code};
}

void RaceCheck::split_word(u32 word) {
  first_byte_cell_[word] = static_cast<u32>(bytes_.size());
  bytes_.insert(bytes_.end(), 4, words_[word]);
}

void RaceCheck::access(u32 offset, u32 bytes, Access kind, u32 thread, const void* code) {
  for (const u32 end = offset + bytes; offset < end;) {
    const u32 word = offset / 4;
    if (first_byte_cell_[word] == kWholeWord) {
      if (bytes >= 4) {
        access_cell(words_[word], offset, kind, thread, code);
        offset += 4;
        continue;
      }
      split_word(word);
    }
    access_cell(bytes_[first_byte_cell_[word] + offset % 4], offset, kind, thread, code);
    ++offset;
  }
}

}  // namespace fastsort::emulator
