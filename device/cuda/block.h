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

#ifdef __CUDACC__
// Kernels are launched so that they may start while the one before them is
// still running, which hides most of a launch's latency. This waits until that
// one's writes are visible, so it must come before any use of global memory.
__device__ __forceinline__ void AwaitPriorKernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Starts fetching into the L2 cache, without taking a register.
__device__ __forceinline__ void Prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}
#endif

}  // namespace gemops::cuda

#endif  // GEMOPS_DEVICE_CUDA_BLOCK_H_
