#ifndef GEMOPS_DEVICE_CUDA_FUNCTION_CACHE_H_
#define GEMOPS_DEVICE_CUDA_FUNCTION_CACHE_H_

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <array>
#include <atomic>
#include <cstdint>

namespace gemops::cuda {

// The driver's handles for our kernels, in one context. The runtime looks these
// up for each launch, under a lock. Any thread may use this one.
class FunctionCache {
 public:
  // Call it with that context current.
  cudaError_t Find(const void* kernel, CUfunction& function) {
    constexpr uint64_t kGolden = 0x9E3779B97F4A7C15;
    Entry& entry =
        entries_[reinterpret_cast<uintptr_t>(kernel) * kGolden >> (64 - kBits)];
    if (entry.kernel == kernel) {
      function = entry.function;
      if (function != nullptr) return cudaSuccess;
    }
    const cudaError_t error = cudaGetFuncBySymbol(&function, kernel);
    // The first kernel to come keeps the place.
    const void* none = nullptr;
    if (error == cudaSuccess &&
        entry.kernel.compare_exchange_strong(none, kernel)) {
      entry.function = function;
    }
    return error;
  }

 private:
  static constexpr int kBits = 11;

  struct Entry {
    std::atomic<const void*> kernel;
    std::atomic<CUfunction> function;
  };
  std::array<Entry, 1 << kBits> entries_;
};

}  // namespace gemops::cuda

#endif  // GEMOPS_DEVICE_CUDA_FUNCTION_CACHE_H_
