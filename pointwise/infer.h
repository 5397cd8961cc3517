// The dtype, sizes and strides of a pointwise result.

#ifndef GEMOPS_POINTWISE_INFER_H_
#define GEMOPS_POINTWISE_INFER_H_

#include <optional>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/pointwise/operand.h"

namespace gemops::pointwise {

// The dtype that `operands` promote to.
DType ResultType(absl::Span<const Operand> operands);

// Fills the empty sizes and strides of `spec` with those of a result of valid
// `operands`. PyTorch's CPU copies each operand that is not of the dtype
// `converted_to`, and lays out the result by the copies. Its GPU does not.
absl::Status InferLayout(absl::Span<const Operand> operands,
                         std::optional<DType> converted_to, TensorSpec& spec);

// The stride, in elements, with which `view` moves along dim `dim` of a result
// of `sizes`: 0 where it is broadcast.
inline int64_t BroadcastStride(const View& view, DimSpan sizes, int64_t dim) {
  const int64_t own = dim - (std::ssize(sizes) - view.rank());
  return own >= 0 && view.sizes()[own] == sizes[dim] ? view.strides()[own] : 0;
}

}  // namespace gemops::pointwise

#endif  // GEMOPS_POINTWISE_INFER_H_
