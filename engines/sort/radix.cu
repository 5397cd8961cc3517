#include "gemops/engines/sort/radix.h"

#include <cub/device/device_radix_sort.cuh>
#include <utility>

namespace gemops::sort {
namespace {

template <class Key>
int SortAs(RadixBuffers& buffers, int bits, cudaStream_t stream) {
  cub::DoubleBuffer<Key> keys(reinterpret_cast<Key*>(buffers.keys[0]),
                              reinterpret_cast<Key*>(buffers.keys[1]));
  cub::DoubleBuffer<uint32_t> values(buffers.values[0], buffers.values[1]);
  const cudaError_t error =
      cub::DeviceRadixSort::SortPairs(buffers.spare, buffers.spare_bytes, keys,
                                      values, buffers.count, 0, bits, stream);
  if (keys.selector != 0) std::swap(buffers.keys[0], buffers.keys[1]);
  if (values.selector != 0) std::swap(buffers.values[0], buffers.values[1]);
  return error;
}

}  // namespace

int RadixSort(RadixBuffers& buffers, int bits, void* stream) {
  const auto sort = buffers.has_wide_keys ? SortAs<uint64_t> : SortAs<uint32_t>;
  return sort(buffers, bits, static_cast<cudaStream_t>(stream));
}

}  // namespace gemops::sort
