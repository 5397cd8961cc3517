// Passing values of any size between a warp's threads.

#ifndef GEMOPS_ENGINES_SCAN_CUDA_SHUFFLE_CUH_
#define GEMOPS_ENGINES_SCAN_CUDA_SHUFFLE_CUH_

#include <cstdint>

#include "gemops/ops/cuda/packs.cuh"

namespace gemops::scan {

template <class T>
struct WordsOf {
  static constexpr int kCount = sizeof(T) / sizeof(uint32_t);

  uint32_t word[kCount];
};

// The value of thread `lane`, modulo the warp's size. All of them must call it.
template <class T>
__device__ __forceinline__ T ValueAt(const T& own, uint32_t lane) {
  auto words = cuda::BitCast<WordsOf<T>>(own);
#pragma unroll
  for (uint32_t& word : words.word) {
    word = __shfl_sync(~0U, word, static_cast<int>(lane));
  }
  return cuda::BitCast<T>(words);
}

}  // namespace gemops::scan

#endif  // GEMOPS_ENGINES_SCAN_CUDA_SHUFFLE_CUH_
