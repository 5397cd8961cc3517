#include "gemops/device/cuda/device_scope.h"

namespace gemops::cuda {
namespace {

// Linking the driver would keep a program from starting without one.
template <class Function>
bool FindInDriver(const char* name, Function*& function) {
  return cudaGetDriverEntryPointByVersion(
             name, reinterpret_cast<void**>(&function), CUDA_VERSION,
             cudaEnableDefault) == cudaSuccess &&
         function != nullptr;
}

}  // namespace

cudaError_t DeviceScope::Prepare(Target& target) {
  decltype(cuDeviceGet)* find_device = nullptr;
  decltype(cuDevicePrimaryCtxRetain)* retain = nullptr;
  if (!FindInDriver("cuDeviceGet", find_device) ||
      !FindInDriver("cuDevicePrimaryCtxRetain", retain) ||
      !FindInDriver("cuCtxGetCurrent", target.current) ||
      !FindInDriver("cuLaunchKernelEx", target.launch) ||
      !FindInDriver("cuCtxPushCurrent", target.push) ||
      !FindInDriver("cuCtxPopCurrent", target.pop)) {
    return cudaErrorInsufficientDriver;
  }
  // Like the runtime, this never releases the context: others may be using it.
  CUdevice device = 0;
  CUresult result = find_device(&device, target.device);
  if (result == CUDA_SUCCESS) result = retain(&target.context, device);
  // The driver and the runtime number their errors alike.
  return static_cast<cudaError_t>(result);
}

}  // namespace gemops::cuda
