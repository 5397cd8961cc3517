#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_STREAMS_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_STREAMS_H_

#include <c10/core/Allocator.h>
#include <c10/core/Device.h>

#include "gemops/c_api.h"

namespace gemops::adapter {

// The allocator of PyTorch's own tensors on a CPU or CUDA device.
c10::Allocator* AllocatorOf(c10::Device device);

// PyTorch's current stream on `device`, with its allocator and threads. If this
// build of gemops cannot use that GPU, it warns once and returns null.
const gemops_stream* CurrentStream(c10::Device device);

// The reason, after CurrentStream(device) has returned null.
const char* WhyUnavailable(c10::Device device);

inline DLDevice ToDLDevice(c10::Device device) {
  return device.is_cpu() ? DLDevice{kDLCPU, 0}
                         : DLDevice{kDLCUDA, device.index()};
}

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_STREAMS_H_
