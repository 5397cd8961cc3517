// How a launch's threads lie over a kernel's axes. Both tiers take the same,
// which is why they reduce in the same order.

#ifndef GEMOPS_FUSE_CUDA_GEOMETRY_H_
#define GEMOPS_FUSE_CUDA_GEOMETRY_H_

#include <cstddef>
#include <cstdint>

#include "gemops/fuse/kernel/traversal.h"
#include "gemops/ops/cuda/walker.h"

namespace gemops::fuse {

// A kernel with more stays on the first tier.
inline constexpr int kMaxAxes = 8;

// How many packs a thread holds while it reduces.
inline constexpr int kReducedPacks = 4;

// The most threads that share a row.
inline constexpr int kMostRowThreads = 512;

// Axis 0 is counted in packs: runs of elements that one access moves.
struct Geometry {
  int* zero_division;
  int* bad_index;
  uint32_t inner;  // For a map, all axes.
  uint32_t outer;
  // Of the side that is reduced. For rows with column sums, a block's rows.
  uint32_t piece;
  uint32_t pieces;
  uint32_t tail;  // For a map of one axis, the elements after its packs.
  // The threads of a block that lie along the inner axes.
  cuda::Divider group_size;
  cuda::Divider sizes[kMaxAxes];
};

// The host lays this out as 8-byte words, with one to spare.
template <int kRank, int kAccesses, int kNumbers>
struct Arguments : Geometry {
  struct {
    std::byte* data;
    int64_t strides[kRank];
  } accesses[kAccesses];
  Immediate numbers[kNumbers + 1];
};

// How many calls of one map share a launch, if each one's Arguments have
// `bytes`. The driver takes up to 32 KB, but copies them all for each launch.
constexpr int MostSharedCalls(size_t bytes) {
  return static_cast<int>(16384 / (bytes + sizeof(uint64_t)));
}

template <class Args>
struct SharedArguments {
  static constexpr int kMostCalls = MostSharedCalls(sizeof(Args));

  // Each call's first block. After the last call, these are past the grid.
  uint64_t first_blocks[kMostCalls];
  Args calls[kMostCalls];
};

// How the elements of a pack lie.
enum class AccessPattern : uint8_t {
  kRepeated,   // They are one.
  kPacked,     // Adjacent and aligned.
  kScattered,  // Any other way.
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_CUDA_GEOMETRY_H_
