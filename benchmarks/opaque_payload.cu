// One CUB sort of int32 keys, built once for each PAYLOAD_TYPE by opaque_payload.py.

#include <cstdint>
#include <cub/device/device_radix_sort.cuh>

// Eight bytes with no type, so that one instantiation can serve every 8-byte dtype.
struct alignas(8) Opaque {
  char bytes[8];
};

// With a null workspace, only sets workspace_bytes. Returns CUDA's status.
extern "C" __attribute__((visibility("default"))) int sort_pairs(
    void* workspace, size_t* workspace_bytes, const int32_t* keys, int32_t* sorted,
    const PAYLOAD_TYPE* payload, PAYLOAD_TYPE* moved, int count) {
  return cub::DeviceRadixSort::SortPairs(workspace, *workspace_bytes, keys, sorted, payload, moved,
                                         count);
}
