// The contract between Adam's host code and its CUDA kernels.

#ifndef GEMOPS_OPTIMIZE_CUDA_ADAM_H_
#define GEMOPS_OPTIMIZE_CUDA_ADAM_H_

#include "gemops/ops/cuda/list.h"
#include "gemops/optimize/work.h"

namespace gemops::cuda {

struct AdamArguments {
  optimize::AdamSettings settings;
  List<optimize::AdamItem> items;
};

// Each thread takes 16 bytes of each array.
const void* AdamKernel(DType dtype);

}  // namespace gemops::cuda

#endif  // GEMOPS_OPTIMIZE_CUDA_ADAM_H_
