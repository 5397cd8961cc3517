// The dtype, sizes and strides of a pointwise result.

#ifndef GEMOPS_POINTWISE_INFER_H_
#define GEMOPS_POINTWISE_INFER_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/pointwise/operand.h"

namespace gemops::pointwise {

// Fills an empty `spec` with the result of an op on valid `operands` that keeps
// their promoted dtype.
absl::Status Infer(absl::Span<const Operand> operands, TensorSpec& spec);

// The stride, in elements, with which `view` moves along dim `dim` of a result
// of `sizes`: 0 where it is broadcast.
inline int64_t BroadcastStride(const View& view, DimSpan sizes, int64_t dim) {
  const int64_t own = dim - (std::ssize(sizes) - view.rank());
  return own >= 0 && view.sizes()[own] == sizes[dim] ? view.strides()[own] : 0;
}

}  // namespace gemops::pointwise

#endif  // GEMOPS_POINTWISE_INFER_H_
