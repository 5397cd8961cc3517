// The CUDA kernels of one pointwise kernel; see ops/kernel.bzl.

#include "gemops/ops/cuda/elementwise.cuh"

namespace gemops {
namespace lanes {
namespace {
#include GEMOPS_ARITHMETIC
}  // namespace
}  // namespace lanes

namespace compiled {
const Compiled* GEMOPS_ENTRY() {
  return cuda::ElementwiseKernelsOf<lanes::GEMOPS_FUNCTOR>();
}
}  // namespace compiled
}  // namespace gemops
