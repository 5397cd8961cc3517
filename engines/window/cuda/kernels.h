// The contract between the window engine's host code and its CUDA kernels.

#ifndef GEMOPS_ENGINES_WINDOW_CUDA_KERNELS_H_
#define GEMOPS_ENGINES_WINDOW_CUDA_KERNELS_H_

#include <cstdint>

#include "gemops/engines/window/work.h"
#include "gemops/ops/cuda/walker.h"

namespace gemops::window {

// A thread finds its taps once, and uses them for several elements: a pack of
// adjacent ones, in each of several planes.
struct WindowKernel {
  const void* function;
  int width;   // The elements in a pack.
  int planes;  // The planes that a thread has at a time.
};

struct Arguments {
  Work work;
  uint32_t threads;
  // A thread's planes lie this many apart. So the threads of a warp stay
  // adjacent in memory, even where they span several small planes.
  uint32_t plane_step;
  // The digits of a thread's number, from the least. Copy kernels have one
  // digit below the plane, which is `packs`, and take an element's place in its
  // plane apart with the other two.
  cuda::Divider channels;  // Other kernels count them in packs.
  cuda::Divider columns;
  cuda::Divider bands;
  cuda::Divider packs;
  int band;  // The rows that a thread walks down.
};

enum class Walk : uint8_t {
  kVector,  // 16 bytes of channels.
  kPlanes,  // One element, in several planes.
  kSingle,  // One element.
};

// With indices, kVector is 16 bytes of those, in several planes.
WindowKernel MaxKernel(DType dtype, Walk walk, bool has_indices);
WindowKernel MaxGradientKernel(DType dtype, Walk walk);
WindowKernel SumKernel(DType dtype, Walk walk, Combination combination);
// For the forward op of linear upsampling.
WindowKernel BlendKernel(DType dtype, Walk walk);

// For elements of `element_bytes`, in packs of at most `pack_bytes`. Both are
// powers of two, up to 16. With `doubles`, each pack of the result is an
// aligned pack of half its width in the source, with every element twice.
WindowKernel CopyKernel(int element_bytes, int pack_bytes, bool doubles);

// For LargeWindowKernel(). A group of threads has one pixel of the result, in
// 2^across_shift adjacent channels, and 2^share_shift threads for each.
struct SharingArguments {
  Work work;
  int across_shift;
  int share_shift;
  // The digits of a group's number, from the least. The rest is its plane.
  cuda::Divider channel_groups;
  cuda::Divider columns;
  cuda::Divider rows;
};

// The most threads in a group. A block has one or more whole groups.
inline constexpr int kMostSharingThreads = 1024;

// For the forward op of average pooling.
const void* LargeWindowKernel(DType dtype);

}  // namespace gemops::window

#endif  // GEMOPS_ENGINES_WINDOW_CUDA_KERNELS_H_
