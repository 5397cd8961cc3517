#ifndef GEMOPS_DEVICE_CUDA_PROBE_H_
#define GEMOPS_DEVICE_CUDA_PROBE_H_

namespace gemops::cuda {

// An empty kernel, compiled for the same architectures as all others. Its
// attributes tell which of them the driver has picked for a GPU.
const void* ProbeKernel();

}  // namespace gemops::cuda

#endif  // GEMOPS_DEVICE_CUDA_PROBE_H_
