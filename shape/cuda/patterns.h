// The contract between the patterns' host code and their CUDA kernels.

#ifndef GEMOPS_SHAPE_CUDA_PATTERNS_H_
#define GEMOPS_SHAPE_CUDA_PATTERNS_H_

#include <cstddef>
#include <cstdint>

#include "gemops/ops/cuda/walker.h"

namespace gemops::cuda {

// Each thread writes this many elements of a ramp, or packs of a band.
inline constexpr int kPatternItems = 4;

struct RampArguments {
  Slot out;
  int64_t stride;
  int64_t count;
  Immediate start;
  Immediate step;
};

struct BandArguments {
  std::byte* out;
  const std::byte* in;
  int64_t level;
  int rise;  // From one element of a pack to the next.
  uint32_t count;
  Walker<int64_t, 3> walker;
};

// For matrices that are dense, row-major and aligned in both tensors. A vector
// may run on across rows.
struct FlatBandArguments {
  std::byte* out;
  const std::byte* in;
  int level;       // Of each matrix's first element.
  int rise;        // From one column to the next; a row falls by as much.
  uint32_t count;  // In elements.
  Divider columns;
  Divider rows;
};

// `dtype` is the one that it computes in.
const void* RampKernel(DType dtype);

// Its packs are 16-byte vectors, or single elements.
const void* BandKernel(DType dtype, bool vectors);
const void* FlatBandKernel(DType dtype);

}  // namespace gemops::cuda

#endif  // GEMOPS_SHAPE_CUDA_PATTERNS_H_
