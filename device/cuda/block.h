// What host code and kernels agree on about a thread block.

#ifndef GEMOPS_DEVICE_CUDA_BLOCK_H_
#define GEMOPS_DEVICE_CUDA_BLOCK_H_

#include "gemops/device/cuda/intrinsics.cuh"  // IWYU pragma: export

namespace gemops::cuda {

inline constexpr int kThreads = 256;

// The widest access that one thread can make.
inline constexpr int kVectorBytes = 16;

// Shared memory this far apart is in the same bank.
inline constexpr int kBankLineBytes = 128;

#ifdef __CUDACC__
// For __launch_bounds__: `wanted`, or as many blocks as a multiprocessor of
// this architecture has threads for.
constexpr int ResidentBlocks(int wanted) {
  const int threads =
      kArchitecture == 80 || kArchitecture / 10 == 9 || kArchitecture / 10 == 10
          ? 2048
          : (kArchitecture > 80 ? 1536 : 1024);
  return wanted < threads / kThreads ? wanted : threads / kThreads;
}
#endif

}  // namespace gemops::cuda

#endif  // GEMOPS_DEVICE_CUDA_BLOCK_H_
