// The contract between the family's host code and its CUDA kernels.

#ifndef GEMOPS_OPTIMIZE_CUDA_KERNELS_H_
#define GEMOPS_OPTIMIZE_CUDA_KERNELS_H_

#include "gemops/ops/cuda/list.h"
#include "gemops/optimize/work.h"

namespace gemops::cuda {

template <class Settings, class Item>
struct ListArguments {
  Settings settings;
  List<Item> items;
};

using AdamArguments = ListArguments<optimize::AdamSettings, optimize::AdamItem>;
using UnscaleArguments =
    ListArguments<optimize::UnscaleSettings, optimize::UnscaleItem>;

// Each thread takes 16 bytes of each array.
const void* AdamKernel(DType dtype);

// Each thread takes this many times 16 bytes.
inline constexpr int kUnscaleVectors = 2;
const void* UnscaleKernel(DType dtype);

}  // namespace gemops::cuda

#endif  // GEMOPS_OPTIMIZE_CUDA_KERNELS_H_
