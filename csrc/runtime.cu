// The CUDA runtime calls that are not templates. The emulator builds its own twin of this file.
#include "runtime.cuh"

namespace fastsort {
namespace {

__global__ void probe_kernel() {}

}  // namespace

DeviceLimits probe_device(int device) {
  enter_device(device);
  cudaFuncAttributes attributes;
  check(cudaFuncGetAttributes(&attributes, probe_kernel), "loading the kernels");
  cudaDeviceProp properties;
  check(cudaGetDeviceProperties(&properties, device), "reading the device's properties");
  return {properties.name,
          properties.major * 10 + properties.minor,
          properties.multiProcessorCount,
          static_cast<int>(properties.sharedMemPerBlockOptin),
          static_cast<int>(properties.sharedMemPerMultiprocessor),
          properties.l2CacheSize};
}

void zero_async(Stream stream, void* address, size_t bytes) {
  enter_device(stream.device);
  check(cudaMemsetAsync(address, 0, bytes, reinterpret_cast<cudaStream_t>(stream.handle)),
        "clearing the workspace");
}

}  // namespace fastsort
