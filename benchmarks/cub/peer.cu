// CUB as a benchmark peer. `python -m fastsort.bench` builds one library for each PEER_ALGORITHM,
// PEER_KEY and PEER_DESCENDING that it needs, in parallel, and calls `run` through ctypes.

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/permutation_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cstdint>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_run_length_encode.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>
#include <cub/device/device_select.cuh>

// With a null workspace, every algorithm only sets workspace_bytes.
template <typename Key>
struct Arguments {
  void* workspace;
  const Key* keys;
  Key* sorted;
  const int32_t* payload;
  int32_t* order;  // The payload, sorted.
  int64_t* wide;   // The widened order (optional), the counts, or the inverse.
  const int64_t* offsets;
  int64_t* total;
  cudaStream_t stream;
  size_t workspace_bytes;
  int device;
  int count;
  int segments;
  int end_bit;
};

#if PEER_DESCENDING
#define DIRECTED(function) function##Descending
#else
#define DIRECTED(function) function
#endif

constexpr int kWidenThreads = 256;
constexpr int kWidenPairs = 4;

// 8-byte loads and 16-byte stores, so that widening runs at the speed of a copy.
__global__ void widen_kernel(const int32_t* __restrict__ narrow, int64_t* __restrict__ wide,
                             int count) {
  const int first = blockIdx.x * kWidenThreads * kWidenPairs + threadIdx.x;
#pragma unroll
  for (int step = 0; step < kWidenPairs; ++step) {
    const int pair = first + step * kWidenThreads;
    if (pair < count / 2) {
      const int2 two = reinterpret_cast<const int2*>(narrow)[pair];
      reinterpret_cast<longlong2*>(wide)[pair] = make_longlong2(two.x, two.y);
    }
  }
  if (first == 0 && count % 2 == 1) wide[count - 1] = narrow[count - 1];
}

template <typename Key>
cudaError_t widen_after(cudaError_t sorted, const Arguments<Key>& a) {
  if (sorted != cudaSuccess || a.workspace == nullptr || a.wide == nullptr) return sorted;
  const int blocks = a.count / (2 * kWidenThreads * kWidenPairs) + 1;
  widen_kernel<<<blocks, kWidenThreads, 0, a.stream>>>(a.order, a.wide, a.count);
  return cudaGetLastError();
}

template <typename Key>
cudaError_t radix_sort_keys(Arguments<Key>& a) {
  return cub::DeviceRadixSort::DIRECTED(SortKeys)(a.workspace, a.workspace_bytes, a.keys, a.sorted,
                                                  a.count, 0, a.end_bit, a.stream);
}

// Segments are equal rows here, sorted one after another: CUB's best for a few long ones.
template <typename Key>
cudaError_t radix_sort_pairs(Arguments<Key>& a) {
  const int length = a.count / a.segments;
  const int end = a.workspace == nullptr ? length : a.count;
  cudaError_t status = cudaSuccess;
  for (int start = 0; start < end && status == cudaSuccess; start += length) {
    status = cub::DeviceRadixSort::DIRECTED(SortPairs)(
        a.workspace, a.workspace_bytes, a.keys + start, a.sorted + start, a.payload + start,
        a.order + start, length, 0, a.end_bit, a.stream);
  }
  return widen_after(status, a);
}

template <typename Key>
cudaError_t segmented_sort(Arguments<Key>& a) {
  const cudaError_t status = cub::DeviceSegmentedSort::DIRECTED(StableSortPairs)(
      a.workspace, a.workspace_bytes, a.keys, a.sorted, a.payload, a.order, a.count, a.segments,
      a.offsets, a.offsets + 1, a.stream);
  return widen_after(status, a);
}

template <typename Key>
cudaError_t segmented_radix_sort(Arguments<Key>& a) {
  const cudaError_t status = cub::DeviceSegmentedRadixSort::DIRECTED(SortPairs)(
      a.workspace, a.workspace_bytes, a.keys, a.sorted, a.payload, a.order, a.count, a.segments,
      a.offsets, a.offsets + 1, 0, a.end_bit, a.stream);
  return widen_after(status, a);
}

template <typename Key>
cudaError_t select_unique(Arguments<Key>& a) {
  return cub::DeviceSelect::Unique(a.workspace, a.workspace_bytes, a.keys, a.sorted, a.total,
                                   a.count, a.stream);
}

template <typename Key>
cudaError_t count_runs(Arguments<Key>& a) {
  return cub::DeviceRunLengthEncode::Encode(a.workspace, a.workspace_bytes, a.keys, a.sorted,
                                            a.wide, a.total, a.count, a.stream);
}

template <typename Key>
struct StartsLaterRun {
  const Key* keys;
  __host__ __device__ int operator()(int i) const { return i > 0 && keys[i] != keys[i - 1]; }
};

// One scan numbers the runs of the sorted keys and scatters the numbers to the input's positions.
template <typename Key>
cudaError_t invert(Arguments<Key>& a) {
  const auto heads = thrust::make_transform_iterator(thrust::make_counting_iterator(0),
                                                     StartsLaterRun<Key>{a.keys});
  return cub::DeviceScan::InclusiveSum(a.workspace, a.workspace_bytes, heads,
                                       thrust::make_permutation_iterator(a.wide, a.order), a.count,
                                       a.stream);
}

#define PEER_EXPORT extern "C" __attribute__((visibility("default")))

PEER_EXPORT int arguments_bytes() { return sizeof(Arguments<PEER_KEY>); }

// Returns the error's text, or null.
PEER_EXPORT const char* run(Arguments<PEER_KEY>* arguments) {
  cudaError_t status = cudaSuccess;
  if (arguments->workspace == nullptr) status = cudaSetDevice(arguments->device);
  if (status == cudaSuccess) status = PEER_ALGORITHM(*arguments);
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
