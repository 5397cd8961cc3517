#ifndef GEMOPS_POINTWISE_SQRT_H_
#define GEMOPS_POINTWISE_SQRT_H_

#include "gemops/pointwise/operand.h"

namespace gemops {

// The square root, correctly rounded: NaN below zero, and -0 for -0. Bool and
// ints give float32.
absl::StatusOr<Tensor> Sqrt(const Stream& stream, const Operand& a);
absl::Status SqrtInto(const Stream& stream, const Operand& a,
                      const Output& out);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_SQRT_H_
