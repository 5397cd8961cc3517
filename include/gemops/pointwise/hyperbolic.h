// The hyperbolic functions and their inverses; Tanh is in elementary.h. Each is
// within the error that docs/ops.md lists, with C's special values. Bool and
// ints give float32.

#ifndef GEMOPS_POINTWISE_HYPERBOLIC_H_
#define GEMOPS_POINTWISE_HYPERBOLIC_H_

#include "gemops/pointwise/operand.h"

namespace gemops {

// These overflow only where the result does.
absl::StatusOr<Tensor> Sinh(const Stream& stream, const Operand& a);
absl::Status SinhInto(const Stream& stream, const Operand& a,
                      const Output& out);
absl::StatusOr<Tensor> Cosh(const Stream& stream, const Operand& a);
absl::Status CoshInto(const Stream& stream, const Operand& a,
                      const Output& out);

// Acosh gives NaN below 1, and Atanh outside [-1, 1].
absl::StatusOr<Tensor> Asinh(const Stream& stream, const Operand& a);
absl::Status AsinhInto(const Stream& stream, const Operand& a,
                       const Output& out);
absl::StatusOr<Tensor> Acosh(const Stream& stream, const Operand& a);
absl::Status AcoshInto(const Stream& stream, const Operand& a,
                       const Output& out);
absl::StatusOr<Tensor> Atanh(const Stream& stream, const Operand& a);
absl::Status AtanhInto(const Stream& stream, const Operand& a,
                       const Output& out);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_HYPERBOLIC_H_
