// The contract between the CUDA join's host code and its kernels.

#ifndef GEMOPS_ENGINES_JOIN_CUDA_JOIN_H_
#define GEMOPS_ENGINES_JOIN_CUDA_JOIN_H_

#include <cstddef>
#include <cstdint>

#include "gemops/device/dtype.h"
#include "gemops/ops/cuda/walker.h"

namespace gemops::cuda {

// The pieces travel as kernel arguments, which a CUDA graph captures by value
// and which need no copy to the device. A launch costs more the more it may
// carry, so there are three sizes; the last nearly fills the 32 KiB allowed.
inline constexpr int kJoinCapacities[] = {8, 128, 1024};
// The most that a block copies to shared memory. Kernels that convert exist in
// this size only.
inline constexpr int kNearCapacity = kJoinCapacities[1];

// Each thread fills this many 16-byte vectors of the output.
inline constexpr int kJoinVectors = 2;

inline constexpr int kColumnStrideBits = 24;

// The element for the output's (row, column) is at
// origin + row * row_stride + column * column_stride.
struct JoinPiece {
  uintptr_t origin;
  int64_t row_stride;
  uint32_t end;
  uint32_t column_stride : kColumnStrideBits;
  uint32_t dtype : 8;
};

// Threads see the output as one sequence: `skip` elements that align it, then
// `period` elements for each row, of which the first `width` exist.
struct JoinShape {
  std::byte* out;
  int64_t row_stride;
  Divider period;
  uint32_t width;
  uint32_t skip;
  uint32_t elements;  // rows * period
  uint32_t pieces;
  float pieces_per_column;
  // Whether vectors are converted or put together from elements. A thread then
  // waits for each before it loads the next, so it prefetches the later ones.
  bool gathers;
};

template <int kCapacity>
struct JoinArguments {
  JoinShape shape;
  JoinPiece pieces[kCapacity];
};

// The kernel for an output of `dtype` and at most `pieces` pieces. It reads the
// start of any larger JoinArguments.
const void* JoinKernel(DType dtype, bool converts, int pieces);

}  // namespace gemops::cuda

#endif  // GEMOPS_ENGINES_JOIN_CUDA_JOIN_H_
