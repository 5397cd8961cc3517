// What host code and kernels agree on about a thread block.

#ifndef GEMOPS_DEVICE_CUDA_BLOCK_H_
#define GEMOPS_DEVICE_CUDA_BLOCK_H_

namespace gemops::cuda {

inline constexpr int kThreads = 256;
inline constexpr int kWarp = 32;

// The widest access that one thread can make.
inline constexpr int kVectorBytes = 16;

// Shared memory this far apart is in the same bank.
inline constexpr int kBankLineBytes = 128;

// Code compiled for this architecture or a later one waits in
// AwaitPriorKernel(). Older code, which a new GPU can run from PTX, does not.
inline constexpr int kFirstAwaitingArchitecture = 90;

#ifdef __CUDACC__
#ifdef __CUDA_ARCH__
inline constexpr int kArchitecture = __CUDA_ARCH__ / 10;
#else
inline constexpr int kArchitecture = 0;
#endif

// For __launch_bounds__: `wanted`, or as many blocks as a multiprocessor of
// this architecture has threads for.
constexpr int ResidentBlocks(int wanted) {
  const int threads =
      kArchitecture == 80 || kArchitecture / 10 == 9 || kArchitecture / 10 == 10
          ? 2048
          : (kArchitecture > 80 ? 1536 : 1024);
  return wanted < threads / kThreads ? wanted : threads / kThreads;
}

// Kernels are launched so that they may start while the one before them is
// still running, which hides most of a launch's latency. This waits until that
// one's writes are visible, so it must come before any use of global memory.
__device__ __forceinline__ void AwaitPriorKernel() {
  if constexpr (kArchitecture >= kFirstAwaitingArchitecture) {
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;");
  }
}

// Starts fetching into the L2 cache, without taking a register.
__device__ __forceinline__ void Prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}
#endif

}  // namespace gemops::cuda

#endif  // GEMOPS_DEVICE_CUDA_BLOCK_H_
