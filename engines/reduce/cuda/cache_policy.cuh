#ifndef GEMOPS_ENGINES_REDUCE_CUDA_CACHE_POLICY_CUH_
#define GEMOPS_ENGINES_REDUCE_CUDA_CACHE_POLICY_CUH_

#include <cuda_pipeline_primitives.h>

#include <cstddef>
#include <cstdint>

#include "gemops/device/cuda/intrinsics.cuh"

namespace gemops::cuda {

// Loads 16-byte vectors with a hint of whether the L2 cache should evict them
// first.
//
// An input too large for the cache should be evicted first. Otherwise its start
// pushes out its end, which the kernel that wrote it has just left there. A
// smaller input should stay, since a norm or a softmax reads it again. GPUs
// before sm_80 take no such hints.
class CachePolicy {
 public:
  __device__ explicit CachePolicy([[maybe_unused]] bool evicts_first) {
    if constexpr (kHasCacheHints) hint_ = EvictionHint(evicts_first);
  }

  __device__ uint4 Load(const std::byte* from) const {
    if constexpr (kHasCacheHints) {
      return LoadWithHint(from, hint_);
    } else {
      return *reinterpret_cast<const uint4*>(from);
    }
  }

  // Starts copying a vector into shared memory.
  __device__ void StartCopy(const std::byte* from, std::byte* to) const {
    if constexpr (kHasCacheHints) {
      CopyAsyncWithHint(from, to, hint_);
    } else {
      __pipeline_memcpy_async(to, from, sizeof(uint4));
    }
  }

 private:
  uint64_t hint_ = 0;
};

}  // namespace gemops::cuda

#endif  // GEMOPS_ENGINES_REDUCE_CUDA_CACHE_POLICY_CUH_
