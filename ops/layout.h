// Sizes, strides and dims.

#ifndef GEMOPS_OPS_LAYOUT_H_
#define GEMOPS_OPS_LAYOUT_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gemops/ops/loop.h"
#include "gemops/ops/view.h"

namespace gemops {

// "[2, 3]".
std::string DimsToString(DimSpan dims);

// Unlike ==, this does not call memcmp for a few dims.
inline bool SameDims(DimSpan a, DimSpan b) {
  return std::ranges::equal(a, b, std::equal_to<>());
}

// How many elements there are, of sizes that a valid view has.
inline int64_t CountOf(DimSpan sizes) {
  uint64_t count = 1;
  for (const int64_t size : sizes) count *= size;
  return static_cast<int64_t>(count);
}

// The error for a dim that WrapDim() refuses.
[[gnu::cold]] absl::Status DimError(int64_t dim, int rank);

// `dim` counted from the front. A 0-dim tensor accepts 0 and -1.
inline absl::StatusOr<int> WrapDim(int64_t dim, int rank) {
  const int limit = std::max(rank, 1);
  if (dim < -limit || dim >= limit) return DimError(dim, rank);
  return static_cast<int>(dim < 0 ? dim + limit : dim);
}

// Dense strides, with `order` listing the dims from innermost to outermost.
// Strides that overflow wrap; such sizes never pass View::Validate().
Dims DenseStrides(DimSpan sizes, DimSpan order);
Dims RowMajorStrides(DimSpan sizes);

// `dims` with `value` before position `dim`.
Dims Inserted(DimSpan dims, int dim, int64_t value);

// The dims of a channels_last tensor of rank 4 or 5, innermost first.
DimSpan ChannelsLastOrder(int rank);

// A view's dims, from the innermost in memory to the outermost.
Dims MemoryOrder(const View& view);

// RowMajorStrides into an empty `strides`: moving Dims costs more than making
// them.
inline void SetRowMajorStrides(DimSpan sizes, Dims& strides) {
  for (size_t dim = 0; dim < sizes.size(); ++dim) strides.push_back(0);
  int64_t* const data = strides.data();
  uint64_t stride = 1;
  for (size_t dim = sizes.size(); dim-- > 0;) {
    data[dim] = static_cast<int64_t>(stride);
    stride *= std::max<int64_t>(sizes[dim], 1);
  }
}

// A dim's stride in bytes, or 0 if it is never taken.
inline int64_t ByteStride(const View& view, int dim) {
  return view.sizes()[dim] == 1 ? 0
                                : view.strides()[dim] * SizeOf(view.dtype());
}

// The stride, in elements, with which `view` moves along dim `dim` of a result
// of `sizes`: 0 where it is broadcast.
inline int64_t BroadcastStride(const View& view, DimSpan sizes, int64_t dim) {
  const int64_t own = dim - (std::ssize(sizes) - view.rank());
  return own >= 0 && view.sizes()[own] == sizes[dim] ? view.strides()[own] : 0;
}

// A stride without its sign. One that is never taken may be the least int64.
constexpr uint64_t Magnitude(int64_t stride) {
  return stride < 0 ? -static_cast<uint64_t>(stride) : stride;
}

}  // namespace gemops

#endif  // GEMOPS_OPS_LAYOUT_H_
