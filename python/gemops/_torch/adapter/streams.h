#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_STREAMS_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_STREAMS_H_

#include <c10/core/Allocator.h>
#include <c10/core/Device.h>

#include "c_api.h"

namespace gemops::adapter {

// The allocator of PyTorch's own tensors on a CPU or CUDA device.
c10::Allocator* AllocatorOf(c10::Device device);

// PyTorch's current stream on `device`, with its allocator and threads.
const GemopsStream* CurrentStream(c10::Device device);

inline int32_t ToGemops(c10::Device device) {
  return device.is_cpu() ? int32_t{kGemopsCpu} : device.index();
}

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_STREAMS_H_
