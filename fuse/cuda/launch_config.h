#ifndef GEMOPS_FUSE_CUDA_LAUNCH_CONFIG_H_
#define GEMOPS_FUSE_CUDA_LAUNCH_CONFIG_H_

#include <cstdint>

#include "gemops/fuse/cuda/geometry.h"
#include "gemops/fuse/kernel/kernel.h"

namespace gemops::fuse {

// The same map, walked in squares if it has a transposed input: a block's
// threads then share that one's lines in the L1 cache.
Kernel TileForTranspose(Kernel kernel);

// How a kernel is shared among a GPU's threads.
struct LaunchConfig {
  explicit LaunchConfig(const Kernel& kernel);

  // Makes this the layout of a launch over [outer, inner] elements, such as a
  // slab's. The threads share each piece as before, and so reduce it alike.
  void Cover(Traversal traversal, int64_t outer, int64_t inner);

  AccessPattern PatternOf(const Instruction& access) const;

  // A kernel is compiled for these.
  int width = 1;  // The elements in a pack.
  int packs = kReducedPacks;
  bool loops = false;

  // And it is given these, if `fits`.
  bool fits = false;
  Geometry geometry = {};
  int64_t blocks = 0;
  int threads = 0;
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_CUDA_LAUNCH_CONFIG_H_
