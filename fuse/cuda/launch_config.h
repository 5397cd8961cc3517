#ifndef GEMOPS_FUSE_CUDA_LAUNCH_CONFIG_H_
#define GEMOPS_FUSE_CUDA_LAUNCH_CONFIG_H_

#include <cstdint>

#include "gemops/fuse/cuda/geometry.h"
#include "gemops/fuse/kernel/kernel.h"

namespace gemops::fuse {

// If a map has a transposed input, this splits its axes so that it is walked in
// square tiles. A block's threads then share that input's cache lines.
Kernel TileForTranspose(Kernel kernel);

// How a kernel is shared among a GPU's threads.
struct LaunchConfig {
  // Unless `takes_packs`, each thread of a map has a single element.
  explicit LaunchConfig(const Kernel& kernel, bool takes_packs = true);

  // The layout of a launch that does one of the kernel's reductions on a dense
  // [outer, inner] matrix, such as a slab. Its threads share each piece as the
  // kernel's do, and so reduce it alike.
  LaunchConfig ForReduction(Traversal traversal, int64_t outer,
                            int64_t inner) const;

  // For a map of one axis, the layout of a launch over its first elements.
  LaunchConfig ForLength(int64_t length) const;

  AccessPattern PatternOf(const Instruction& access) const;

  // The generated source depends on these four. A map may be walked by rows
  // or by columns.
  Traversal walk;
  int width = 1;              // The elements in a pack.
  int packs = kReducedPacks;  // The packs that a thread holds at once.
  bool loops = false;  // Whether a thread takes several such batches in turn.

  // The rest are its launch's arguments. If not `fits`, the kernel has too many
  // axes or elements for one launch, and stays on the first tier.
  bool fits = false;
  Geometry geometry = {};
  int64_t blocks = 0;
  int threads = 0;

 private:
  void Cover(int64_t outer, int64_t inner);

  int64_t column_piece_;  // As in the kernel.
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_CUDA_LAUNCH_CONFIG_H_
