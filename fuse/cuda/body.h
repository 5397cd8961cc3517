// A kernel's instructions as straight-line CUDA C++, over the walks of
// walk.cuh.

#ifndef GEMOPS_FUSE_CUDA_BODY_H_
#define GEMOPS_FUSE_CUDA_BODY_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "gemops/fuse/cuda/launch_config.h"
#include "gemops/fuse/kernel/kernel.h"
#include "gemops/fuse/kernel/products.h"

namespace gemops::fuse {

// It refers to its kernel.
struct KernelBody {
  // `products` is null unless the kernel is their prologue or their epilogue.
  // The text finds op group number i in the namespace lanes::group<i>, and
  // those that are new are added to `op_groups`.
  KernelBody(const Kernel& kernel, const LaunchConfig& config,
             const Products* products,
             std::vector<std::string_view>& op_groups);

  std::string text;
  // What its Arguments must hold.
  int rank;
  std::vector<const Access*> accesses;
  std::vector<int64_t> numbers;  // The bits of each.
};

// The C++ type of a dtype's elements.
std::string_view TypeOf(DType dtype);

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_CUDA_BODY_H_
