// The circular functions and their inverses, in radians. Each is within the
// error that docs/ops.md lists, with C's special values. Bool and ints give
// float32, except in Hypot.

#ifndef GEMOPS_POINTWISE_TRIGONOMETRY_H_
#define GEMOPS_POINTWISE_TRIGONOMETRY_H_

#include "gemops/pointwise/operand.h"

namespace gemops {

// These are as accurate for the largest angles as for small ones.
absl::StatusOr<Tensor> Sin(const Stream& stream, const Operand& a);
absl::Status SinInto(const Stream& stream, const Operand& a, const Output& out);
absl::StatusOr<Tensor> Cos(const Stream& stream, const Operand& a);
absl::Status CosInto(const Stream& stream, const Operand& a, const Output& out);
absl::StatusOr<Tensor> Tan(const Stream& stream, const Operand& a);
absl::Status TanInto(const Stream& stream, const Operand& a, const Output& out);

// Their inverses. The first two give NaN outside [-1, 1].
absl::StatusOr<Tensor> Asin(const Stream& stream, const Operand& a);
absl::Status AsinInto(const Stream& stream, const Operand& a,
                      const Output& out);
absl::StatusOr<Tensor> Acos(const Stream& stream, const Operand& a);
absl::Status AcosInto(const Stream& stream, const Operand& a,
                      const Output& out);
absl::StatusOr<Tensor> Atan(const Stream& stream, const Operand& a);
absl::Status AtanInto(const Stream& stream, const Operand& a,
                      const Output& out);

// The angle of the point that has y = a and x = b, in [-π, π].
absl::StatusOr<Tensor> Atan2(const Stream& stream, const Operand& a,
                             const Operand& b);
absl::Status Atan2Into(const Stream& stream, const Operand& a, const Operand& b,
                       const Output& out);

// sqrt(a² + b²), without overflow. Floats only.
absl::StatusOr<Tensor> Hypot(const Stream& stream, const Operand& a,
                             const Operand& b);
absl::Status HypotInto(const Stream& stream, const Operand& a, const Operand& b,
                       const Output& out);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_TRIGONOMETRY_H_
