// Puts kernels on a queue.
#pragma once

#include "core/hardware.cuh"
#include "core/queue.h"
#include "core/runtime.cuh"
#include "core/workspace.h"

namespace fastsort {

template <auto Kernel, class Job>
void enqueue(Queue& queue, const char* name, LaunchShape shape, u32 tile_keys, const Job& job) {
  if (queue.rehearsal) {
    queue.rehearsed.push_back({name, shape, tile_keys});
  } else {
    launch<Kernel>(queue.stream, name, shape, job);
  }
}

inline void enqueue_zero(Queue& queue, void* address, size_t bytes) {
  if (queue.rehearsal) {
    queue.rehearsed.push_back({"memset", {}, 0});
  } else {
    zero_async(queue.stream, address, bytes);
  }
}

// A route first takes the parts of the workspace that start at zero, so one memset serves.
inline void enqueue_zero(Queue& queue, const Workspace& taken) {
  enqueue_zero(queue, taken.base(), taken.used());
}

// Calls `body` with a value of the register type for keys of this width.
template <class Body>
auto with_word_type(int key_bytes, Body body) {
  return key_bytes == 8 ? body(u64{}) : body(u32{});
}

// An ordinary load, which L1 serves to all warps but the first. No kernel changes its own gate.
FS_DEVICE bool is_closed(Gate gate) { return gate.word && *gate.word != gate.open_value; }

}  // namespace fastsort
