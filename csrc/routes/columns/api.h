// What Python calls to pack columns of keys, and to move payloads.
#pragma once

#include <vector>

#include "core/plan.h"
#include "core/queue.h"

namespace fastsort {

// Rows of `words` words, each `word_bytes` wide.
struct GatherArray {
  Address source;
  Address sink;
  i64 source_row_stride;  // In words.
  i64 words;
  int word_bytes;
};

void gather(Queue& queue, const std::vector<GatherArray>& arrays, Address order, int index_bytes,
            i64 rows, u32 blocks);

constexpr int kMaxColumns = 32;

// `ranges` gets two u64 for each column: the greatest ordered key, and the least one inverted.
void measure_columns(Queue& queue, const std::vector<Column>& columns, i64 length, Address ranges,
                     u32 blocks);

struct PackArrays {
  Address ranges;
  Address words;
  Address needed;      // Optional: a u32 that gets whether the word holds any bit.
  Address order;       // Optional: the int64 positions to pack, in place of 0, 1, ...
  Address order_copy;  // With `order`: gets a copy of it.
  int order_copy_bytes;
};

// Makes 64-bit word number `word` of the columns laid end to end, the first column lowest.
void pack_columns(Queue& queue, const std::vector<Column>& columns, i64 length, int word,
                  const PackArrays& arrays, u32 blocks);

struct PairsJob {
  Column first_row;
  i64 row_stride;
  u32 rows;
  i64 width;
  u32 parts;         // The blocks of one pair.
  Address verdicts;  // A u64 for each ordered pair.
  Address ranks;     // Gets a u32 for each row: how many are smaller. NaNs tie.
};

void rank_rows(Queue& queue, const PairsJob& job);

}  // namespace fastsort
