#ifndef GEMOPS_ENGINES_REDUCE_CUDA_CACHE_POLICY_CUH_
#define GEMOPS_ENGINES_REDUCE_CUDA_CACHE_POLICY_CUH_

#include <cuda_pipeline_primitives.h>

#include <cstddef>
#include <cstdint>

namespace gemops::cuda {

// Reads 16-byte vectors, and tells the L2 cache whether to drop them first.
//
// An input too large for the cache should go first: otherwise its start pushes
// out its end, which the kernel that wrote it has just left there. A smaller
// one should stay, since a norm or a softmax reads it again.
class CachePolicy {
 public:
#if __CUDA_ARCH__ >= 800
  __device__ explicit CachePolicy(bool evicts_first) {
    uint64_t first;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(first));
    asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(policy_));
    if (evicts_first) policy_ = first;
  }

  __device__ uint4 Load(const std::byte* from) const {
    uint4 v;
    asm volatile("ld.global.L2::cache_hint.v4.u32 {%0, %1, %2, %3}, [%4], %5;"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "l"(from), "l"(policy_));
    return v;
  }

  // Into shared memory, as __pipeline_memcpy_async does.
  __device__ void StartCopy(const std::byte* from, std::byte* to) const {
    const auto shared = static_cast<uint32_t>(__cvta_generic_to_shared(to));
    asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2;"
                 :
                 : "r"(shared), "l"(from), "l"(policy_)
                 : "memory");
  }

 private:
  uint64_t policy_;
#else
  // Older GPUs take no hints.
  __device__ explicit CachePolicy(bool) {}
  __device__ uint4 Load(const std::byte* from) const {
    return *reinterpret_cast<const uint4*>(from);
  }
  __device__ void StartCopy(const std::byte* from, std::byte* to) const {
    __pipeline_memcpy_async(to, from, sizeof(uint4));
  }
#endif
};

}  // namespace gemops::cuda

#endif  // GEMOPS_ENGINES_REDUCE_CUDA_CACHE_POLICY_CUH_
