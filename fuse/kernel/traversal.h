// How a kernel walks its elements. Free of Abseil, for the GPU's compilers.

#ifndef GEMOPS_FUSE_KERNEL_TRAVERSAL_H_
#define GEMOPS_FUSE_KERNEL_TRAVERSAL_H_

#include <cstdint>
#include <limits>
#include <type_traits>

#include "gemops/ops/algebra.h"

namespace gemops::fuse {

// A kernel's axes are inner ones, which make a row, and then outer ones.
enum class Traversal : uint8_t {
  kMap,      // It reduces none.
  kRows,     // It reduces the inner ones, and may go on with the totals.
  kColumns,  // It reduces the outer ones, and only stores the totals.
};

// What a reduction starts from. Totals are floats, doubles or int64s.
template <class T>
constexpr T IdentityOf(ReduceOp op) {
  using Limits = std::numeric_limits<T>;
  if (op == ReduceOp::kSum) return 0;
  if constexpr (std::is_integral_v<T>) {
    return op == ReduceOp::kMax ? Limits::min() : Limits::max();
  } else {
    return op == ReduceOp::kMax ? -Limits::infinity() : Limits::infinity();
  }
}

// A kernel of rows up to this length may sum their columns too. A GPU's threads
// then hold a row, and a sum for each of its elements, in registers.
inline constexpr int kLongestRowWithColumnSums = 4096;

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_KERNEL_TRAVERSAL_H_
