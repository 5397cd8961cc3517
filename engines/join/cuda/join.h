// The contract between the CUDA join's host code and its kernels.

#ifndef GEMOPS_ENGINES_JOIN_CUDA_JOIN_H_
#define GEMOPS_ENGINES_JOIN_CUDA_JOIN_H_

#include <cstddef>
#include <cstdint>

#include "gemops/device/dtype.h"
#include "gemops/ops/cuda/walker.h"

namespace gemops::cuda {

// The table of pieces is passed as kernel arguments, which a CUDA graph
// captures by value and which need no copy to the device. Larger arguments make
// a launch slower, so there are three capacities; the last nearly fills the 32
// KiB allowed.
inline constexpr int kJoinCapacities[] = {8, 128, 1024};
// The largest table of pieces that a block copies to shared memory. Kernels
// that convert exist in this capacity only.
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

// Threads index the output as one flat sequence: `skip` elements of padding,
// which align the vectors, then `period` elements for each row, of which the
// first `width` are real.
struct JoinShape {
  std::byte* out;
  int64_t row_stride;
  Divider period;
  uint32_t width;
  uint32_t skip;
  uint32_t elements;  // rows * period
  uint32_t pieces;
  float pieces_per_column;
  // Whether vectors are converted or assembled from several loads. A thread
  // then waits for each vector before it loads the next, so it prefetches the
  // later ones.
  bool gathers;
};

template <int kCapacity>
struct JoinArguments {
  JoinShape shape;
  JoinPiece pieces[kCapacity];
};

// The kernel for an output of `dtype` and at most `pieces` pieces. It may be
// passed a JoinArguments of larger capacity, and reads only the start of that.
const void* JoinKernel(DType dtype, bool converts, int pieces);

}  // namespace gemops::cuda

#endif  // GEMOPS_ENGINES_JOIN_CUDA_JOIN_H_
