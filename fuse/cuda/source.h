#ifndef GEMOPS_FUSE_CUDA_SOURCE_H_
#define GEMOPS_FUSE_CUDA_SOURCE_H_

#include <string>
#include <vector>

#include "gemops/fuse/cuda/launch_config.h"
#include "gemops/fuse/kernel/kernel.h"

namespace gemops::fuse {

// A kernel as CUDA C++. The text follows from its steps, its dtypes and its
// kind of layout, and has no size, stride or number in it.
struct KernelSource {
  KernelSource(const Kernel& kernel, const LaunchConfig& config);

  std::string text;
  std::string kernel_name;

  // What its Arguments must hold.
  std::vector<const Access*> accesses;
  std::vector<int64_t> numbers;  // The bits of each.
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_CUDA_SOURCE_H_
