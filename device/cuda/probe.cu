#include "gemops/device/cuda/probe.h"

namespace gemops::cuda {
namespace {

__global__ void Probe() {}

}  // namespace

const void* ProbeKernel() { return reinterpret_cast<const void*>(Probe); }

}  // namespace gemops::cuda
