#ifndef GEMOPS_DEVICE_CUDA_DEVICE_SCOPE_H_
#define GEMOPS_DEVICE_CUDA_DEVICE_SCOPE_H_

#include <cuda.h>
#include <cuda_runtime_api.h>

namespace gemops::cuda {

// Makes a GPU current for a while, and then leaves the thread as it was.
//
// cudaSetDevice cannot do that: a thread that never chose a GPU reports number
// 0, and going back to it would make a context there.
class DeviceScope {
 public:
  // The driver's functions, and one GPU's primary context.
  struct Target {
    int device = 0;
    CUcontext context = nullptr;
    decltype(cuCtxGetCurrent)* current = nullptr;
    decltype(cuLaunchKernelEx)* launch = nullptr;
    decltype(cuCtxPushCurrent)* push = nullptr;
    decltype(cuCtxPopCurrent)* pop = nullptr;
  };

  // Starts the primary context of `target.device`, and fills in the rest.
  static cudaError_t Prepare(Target& target);

  explicit DeviceScope(const Target& target) {
    int current = target.device;
    cudaGetDevice(&current);
    if (current != target.device && target.push(target.context) == 0) {
      pop_ = target.pop;
    }
  }
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope() {
    CUcontext popped = nullptr;
    if (pop_ != nullptr) pop_(&popped);
  }

 private:
  decltype(cuCtxPopCurrent)* pop_ = nullptr;
};

}  // namespace gemops::cuda

#endif  // GEMOPS_DEVICE_CUDA_DEVICE_SCOPE_H_
