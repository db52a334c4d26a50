// The sorts that read and write each key once.
#pragma once

#include "core/enqueue.cuh"
#include "core/records.cuh"
#include "core/rows.cuh"
#include "core/selection.cuh"

namespace fastsort {

constexpr int kMaxWidthBits = 8;

struct NetworkJob {
  Gate gate;
  KeyType key;
  NetworkPlan plan;
  EqualRows rows;
  SpanList lists[kMaxWidthBits];  // For ragged rows: those that pad to 2, 4, ... 256.
  Records source;
  Records sink;
  Wanted wanted;
};

struct BlockJob {
  Gate gate;
  KeyType key;
  Grid grid;
  EqualRows rows;
  SpanList list;
  Records source;
  Records sink;
  int staged_payload_bytes;  // 0 where the payload is the key's position.
  Wanted wanted;
};

}  // namespace fastsort
