// Which kernel multiplies some products, and how it is launched.

#ifndef GEMOPS_ENGINES_MATVEC_CUDA_LAUNCH_CONFIG_H_
#define GEMOPS_ENGINES_MATVEC_CUDA_LAUNCH_CONFIG_H_

#include "absl/status/status.h"
#include "gemops/device/cuda/launcher.h"
#include "gemops/engines/matvec/cuda/kernels.h"

namespace gemops::matvec {

// How to read one of the work's products. This decides the order of its sums,
// so it depends on the weights alone.
Layout LayoutOf(const Work& work, const Product& product);

// Whether the kernel has room for the input in shared memory.
bool CanKeepInput(const Work& work);

struct LaunchOptions {
  bool has_settled_weights = false;  // As in Arguments.
  bool are_joined = false;           // As in tiles.cuh.
};

struct LaunchConfig {
  // For products of one layout.
  LaunchConfig(const Work& work, const LaunchOptions& options,
               const cuda::Launcher& launcher);

  Arguments arguments;
  cuda::Grid grid;
};

// Queues the precompiled kernels. engine.cc defines it.
absl::Status Launch(const Work& work, bool has_settled_weights,
                    cuda::Launcher& launcher);

}  // namespace gemops::matvec

#endif  // GEMOPS_ENGINES_MATVEC_CUDA_LAUNCH_CONFIG_H_
