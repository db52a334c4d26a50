// The CUDA runtime calls that are not templates. The emulator builds its own twin of this file.
#include "core/runtime.cuh"

namespace fastsort {
namespace {

__global__ void probe_kernel() {}

bool is_permanent(cudaError_t status) {
  switch (status) {
    case cudaErrorCallRequiresNewerDriver:
    case cudaErrorCompatNotSupportedOnDevice:
    case cudaErrorInitializationError:
    case cudaErrorInsufficientDriver:
    case cudaErrorInvalidDevice:
    case cudaErrorInvalidDeviceFunction:
    case cudaErrorInvalidKernelImage:
    case cudaErrorInvalidPtx:
    case cudaErrorJitCompilationDisabled:
    case cudaErrorJitCompilerNotFound:
    case cudaErrorNoDevice:
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorNotSupported:
    case cudaErrorSharedObjectSymbolNotFound:
    case cudaErrorStubLibrary:
    case cudaErrorSymbolNotFound:
    case cudaErrorSystemDriverMismatch:
    case cudaErrorUnsupportedPtxVersion:
      return true;
    default:
      return false;
  }
}

}  // namespace

void throw_error(cudaError_t status, const char* action) {
  cudaGetLastError();  // Clears an error that is not sticky, so that the next call starts clean.
  const auto message = std::string("fastsort: ") + action + ": " + cudaGetErrorString(status);
  if (is_permanent(status)) throw Incompatible(message);
  throw std::runtime_error(message);
}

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
