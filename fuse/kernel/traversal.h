// How a kernel walks its elements. Free of Abseil, for the GPU's compilers.

#ifndef GEMOPS_FUSE_KERNEL_TRAVERSAL_H_
#define GEMOPS_FUSE_KERNEL_TRAVERSAL_H_

#include <cstdint>
#include <limits>

#include "gemops/ops/algebra.h"

namespace gemops::fuse {

// A kernel's axes are inner ones, which make a row, and then outer ones.
enum class Traversal : uint8_t {
  kMap,      // It reduces none.
  kRows,     // It reduces the inner ones, and may go on with the totals.
  kColumns,  // It reduces the outer ones, and only stores the totals.
};

// What a reduction starts from.
constexpr float IdentityOf(ReduceOp op) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  if (op == ReduceOp::kSum) return 0;
  return op == ReduceOp::kMax ? -kInfinity : kInfinity;
}

// A kernel of rows up to this length may sum their columns too. A GPU's threads
// then hold a row, and a sum for each of its elements, in registers.
inline constexpr int kLongestRowWithColumnSums = 4096;

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_KERNEL_TRAVERSAL_H_
