// The contract between a copy's host code and its transposing kernels.

#ifndef GEMOPS_ENGINES_MAP_CUDA_TRANSPOSE_H_
#define GEMOPS_ENGINES_MAP_CUDA_TRANSPOSE_H_

#include <cstddef>
#include <cstdint>

#include "gemops/ops/cuda/walker.h"

namespace gemops::cuda {

// A block transposes a square whose side is this many bytes.
inline constexpr int kTurnedSideBytes = 128;

// A batch of matrices that are row-major in the result and column-major in the
// source. Both sizes are a whole number of vectors, and every vector is
// aligned.
struct TransposeArguments {
  std::byte* to;
  const std::byte* from;
  uint32_t rows;
  uint32_t columns;
  uint32_t to_row_stride;
  uint32_t from_column_stride;
  // The block index runs over the squares down a matrix fastest, then over
  // those across it, then over `planes`.
  Divider squares_down;
  Divider squares_across;
  Walker<uint32_t, 2> planes;
};

// For elements of one or two bytes.
const void* TransposeKernel(int element_bytes);

}  // namespace gemops::cuda

#endif  // GEMOPS_ENGINES_MAP_CUDA_TRANSPOSE_H_
