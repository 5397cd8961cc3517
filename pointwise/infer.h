// The sizes and strides of a pointwise result.

#ifndef GEMOPS_POINTWISE_INFER_H_
#define GEMOPS_POINTWISE_INFER_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/pointwise/map.h"

namespace gemops::pointwise {

// Fills the empty sizes and strides of `spec`, which has its dtype, for a
// result of valid `operands`.
absl::Status InferLayout(const Functor& functor, const Stream& stream,
                         absl::Span<const Operand> operands, TensorSpec& spec);

}  // namespace gemops::pointwise

#endif  // GEMOPS_POINTWISE_INFER_H_
