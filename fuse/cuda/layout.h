#ifndef GEMOPS_FUSE_CUDA_LAYOUT_H_
#define GEMOPS_FUSE_CUDA_LAYOUT_H_

#include <cstdint>

#include "gemops/fuse/cuda/geometry.h"
#include "gemops/fuse/program.h"

namespace gemops::fuse {

// The same map, walked in squares if it has a transposed input: a block's
// threads then share that one's lines in the L1 cache.
Program InSquares(Program program);

// How a program is shared among a GPU's threads.
struct Layout {
  explicit Layout(const Program& program);

  // Makes this the layout of a launch over [outer, inner] elements, such as a
  // slab's. The threads share each piece as before, and so fold it alike.
  void Cover(Form form, int64_t outer, int64_t inner);

  Spread SpreadOf(const Instruction& access) const;

  // A kernel is compiled for these.
  int width = 1;  // The elements in a pack.
  int packs = kFoldedPacks;
  bool loops = false;

  // And it is given these, if `fits`.
  bool fits = false;
  Geometry geometry = {};
  int64_t blocks = 0;
  int threads = 0;
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_CUDA_LAYOUT_H_
