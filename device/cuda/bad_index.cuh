// How a kernel reports an index, a class or another value that is out of range.

#ifndef GEMOPS_DEVICE_CUDA_BAD_INDEX_CUH_
#define GEMOPS_DEVICE_CUDA_BAD_INDEX_CUH_

#include "gemops/device/cuda/intrinsics.cuh"

namespace gemops::cuda {

// `flag` is Launcher::bad_index(). If it is null, this fails a device-side
// assertion. Otherwise it sets the flag, and the kernel must go on safely.
//
// Each call is a branch that loads cannot be moved across, so check all of a
// thread's indices first and call this once.
__device__ __forceinline__ void ReportBadIndex(
    int* flag, [[maybe_unused]] const char* message =
                   "an index or a class is out of range") {
  if (flag != nullptr) {
    *flag = 1;
    return;
  }
  // This is what assert() calls, but NDEBUG does not remove it. Only the
  // device's pass of the compiler declares it.
#ifdef __CUDACC_RTC__
  __assertfail(message, "gemops", 0, "fused kernel", sizeof(char));
#elif defined(__CUDA_ARCH__)
  __assert_fail(message, "gemops", 0, "kernel");
#endif
  // The assertion has ended the thread. Saying so to the assembler means that
  // no register need be kept across the call.
  ExitThread();
}

}  // namespace gemops::cuda

#endif  // GEMOPS_DEVICE_CUDA_BAD_INDEX_CUH_
