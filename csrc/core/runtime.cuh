// Every call into the CUDA runtime. Each function has a twin in the emulator.
//
// Nothing here allocates or waits, so all of it can be captured in a CUDA graph. A failed call
// throws std::runtime_error.
#pragma once

#include <stdexcept>
#include <string>

#include "core/types.h"

namespace fastsort {

struct DeviceLimits {
  std::string name;
  int compute_capability;  // 90 for sm_90.
  int multiprocessors;
  int shared_bytes_per_block;  // With the opt-in.
  int shared_bytes_per_multiprocessor;
  int l2_bytes;
};

// This build can never run with this driver and card. Other failures may pass.
struct Incompatible : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Throws, naming the cause, if the kernels cannot run on the device now.
DeviceLimits probe_device(int device);

void zero_async(Stream stream, void* address, size_t bytes);

}  // namespace fastsort

#ifdef FASTSORT_EMULATOR
#include "emulated_runtime.h"
#else

#include <cuda_runtime.h>

namespace fastsort {

[[noreturn]] void throw_error(cudaError_t status, const char* action);

inline void check(cudaError_t status, const char* action) {
  if (status != cudaSuccess) throw_error(status, action);
}

// Selecting a device replaces the thread's context by the primary one, so a thread that is on the
// device is left alone. One that has no context yet gets the primary one with its next call.
inline void enter_device(int device) {
  int current = 0;
  check(cudaGetDevice(&current), "finding the current device");
  if (current != device) check(cudaSetDevice(device), "selecting the device");
}

// The limit belongs to the current context, which may be new, so every launch sets it. It is always
// the device's own: a smaller request could undo another thread's.
inline void allow_large_shared_memory(const void* kernel, int device) {
  int limit = 0;
  check(cudaDeviceGetAttribute(&limit, cudaDevAttrMaxSharedMemoryPerBlockOptin, device),
        "reading the shared-memory limit");
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, limit),
        "raising the shared-memory limit");
}

// Kernels take one parameter, and use dynamic shared memory only.
template <auto Kernel, class Parameter>
void launch(Stream stream, const char* name, LaunchShape shape, const Parameter& parameter) {
  void (*function)(Parameter) = Kernel;
  const void* kernel = reinterpret_cast<const void*>(function);
  enter_device(stream.device);
  if (shape.shared_bytes > 48 * 1024) allow_large_shared_memory(kernel, stream.device);
  void* arguments[] = {const_cast<Parameter*>(&parameter)};
  check(cudaLaunchKernel(kernel, shape.blocks, shape.threads, arguments, shape.shared_bytes,
                         reinterpret_cast<cudaStream_t>(stream.handle)),
        name);
}

}  // namespace fastsort

#endif
