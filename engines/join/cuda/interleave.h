// The contract between the CUDA join and its kernel for rows of a few bytes.

#ifndef GEMOPS_ENGINES_JOIN_CUDA_INTERLEAVE_H_
#define GEMOPS_ENGINES_JOIN_CUDA_INTERLEAVE_H_

#include <cstddef>
#include <cstdint>

#include "gemops/ops/cuda/walker.h"

namespace gemops::cuda {

inline constexpr int kMostWoven = 8;
inline constexpr int kWovenTileBytes = 16 << 10;

// The output and the pieces are dense and aligned to vectors, and `rows` and
// `rows_per_block` are multiples of 16. Widths count bytes.
struct InterleaveArguments {
  struct Piece {
    const std::byte* data;
    Divider width;
  };

  std::byte* out;
  uint32_t width;
  int64_t rows;
  uint32_t rows_per_block;
  int count;
  Piece pieces[kMostWoven];
};

// The kernel for pieces whose widths are all multiples of `unit` bytes, which
// is 1, 2 or 4.
const void* InterleaveKernel(int unit);

}  // namespace gemops::cuda

#endif  // GEMOPS_ENGINES_JOIN_CUDA_INTERLEAVE_H_
