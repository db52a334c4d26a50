// Every call into the CUDA runtime. Each function has a twin in the emulator.
//
// Nothing here allocates or waits, so all of it can be captured in a CUDA graph. A failed call
// throws std::runtime_error.
#pragma once

#include <string>

#include "types.h"

namespace fastsort {

struct DeviceLimits {
  std::string name;
  int compute_capability;  // 90 for sm_90.
  int multiprocessors;
  int shared_bytes_per_block;  // With the opt-in.
  int shared_bytes_per_multiprocessor;
  int l2_bytes;
};

// Throws, naming the cause, if this build cannot run on the device.
DeviceLimits probe_device(int device);

// Binds the calling thread to the stream's device. The caller has made it torch's current one.
void enter_device(Stream stream);

void zero_async(Stream stream, void* address, size_t bytes);

}  // namespace fastsort

#ifdef FASTSORT_EMULATOR
#include "emulated_runtime.h"
#else

#include <cuda_runtime.h>

#include <atomic>
#include <stdexcept>

namespace fastsort {

inline void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Clears an error that is not sticky, so that the next call starts clean.
  throw std::runtime_error(std::string("fastsort: ") + action + ": " + cudaGetErrorString(status));
}

// Always asks for the device's limit: a smaller request could undo another thread's.
template <auto Kernel>
void allow_large_shared_memory(int device) {
  static std::atomic<u64> allowed{0};
  const u64 device_bit = device < 64 ? 1ull << device : 0;
  if (allowed.load(std::memory_order_acquire) & device_bit) return;
  int limit = 0;
  check(cudaDeviceGetAttribute(&limit, cudaDevAttrMaxSharedMemoryPerBlockOptin, device),
        "reading the shared-memory limit");
  check(cudaFuncSetAttribute(Kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, limit),
        "raising the shared-memory limit");
  allowed.fetch_or(device_bit, std::memory_order_release);
}

// Kernels take one parameter, and use dynamic shared memory only.
template <auto Kernel, class Parameter>
void launch(Stream stream, const char* name, LaunchShape shape, const Parameter& parameter) {
  if (shape.shared_bytes > 48 * 1024) allow_large_shared_memory<Kernel>(stream.device);
  void* arguments[] = {const_cast<Parameter*>(&parameter)};
  void (*kernel)(Parameter) = Kernel;
  check(cudaLaunchKernel(reinterpret_cast<const void*>(kernel), shape.blocks, shape.threads,
                         arguments, shape.shared_bytes,
                         reinterpret_cast<cudaStream_t>(stream.handle)),
        name);
}

}  // namespace fastsort

#endif
