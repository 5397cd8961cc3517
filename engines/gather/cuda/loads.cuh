// Reading indices and sources.

#ifndef GEMOPS_ENGINES_GATHER_CUDA_LOADS_CUH_
#define GEMOPS_ENGINES_GATHER_CUDA_LOADS_CUH_

#include <cstdint>

#include "gemops/engines/gather/cuda/kernels.h"
#include "gemops/ops/cuda/packs.cuh"

namespace gemops::index {

__device__ __forceinline__ int64_t LoadIndex(const Indices& indices,
                                             int64_t offset) {
  return indices.are_wide
             ? cuda::LoadAs<int64_t, int64_t>(indices.data + offset)
             : cuda::LoadAs<int64_t, int32_t>(indices.data + offset);
}

template <class T, int kWidth>
__device__ __forceinline__ cuda::Pack<T, kWidth> LoadSource(const Dense& dense,
                                                            int64_t offset) {
  if (dense.data != nullptr) {
    return cuda::LoadPack<T, kWidth>(dense.data + offset);
  }
  const uint64_t twice[] = {dense.number, dense.number};
  return cuda::BitCast<cuda::Pack<T, kWidth>>(twice);
}

}  // namespace gemops::index

#endif  // GEMOPS_ENGINES_GATHER_CUDA_LOADS_CUH_
