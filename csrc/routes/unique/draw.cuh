// Draws a sample. Each load misses every cache, so they are spread over many blocks.
#pragma once

#include "core/keys.cuh"
#include "routes/unique/sample.cuh"

namespace fastsort {

template <class Word>
FS_KERNEL(kDrawThreads, 1)
draw_kernel(FS_PARAMETER Sample sample) {
  const u32 number = u32(grid_thread_index());
  if (is_closed(sample.gate) || number >= sample.plan.size) return;
  const auto [row, column] = sample.locate(number);
  const i64 offset = sample.rows.at(row).source + column * sample.rows.source.step;
  const Word bits = static_cast<const Word*>(sample.keys)[offset];
  static_cast<Word*>(sample.words)[number] = KeyOrder<Word>(sample.key, sizeof(Word)).of(bits);
}

}  // namespace fastsort
