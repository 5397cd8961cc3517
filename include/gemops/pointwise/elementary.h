// Elementary functions of one operand.

#ifndef GEMOPS_POINTWISE_ELEMENTARY_H_
#define GEMOPS_POINTWISE_ELEMENTARY_H_

#include "gemops/pointwise/operand.h"

namespace gemops {

// 1 / a, correctly rounded. Bool and ints give float32.
absl::StatusOr<Tensor> Reciprocal(const Stream& stream, const Operand& a);
absl::Status ReciprocalInto(const Stream& stream, const Operand& a,
                            const Output& out);

// The square root, correctly rounded: NaN below zero, and -0 for -0. Bool and
// ints give float32.
absl::StatusOr<Tensor> Sqrt(const Stream& stream, const Operand& a);
absl::Status SqrtInto(const Stream& stream, const Operand& a,
                      const Output& out);

// 1 / sqrt(a), with each step correctly rounded, so within 1.5 ULP. Bool and
// ints give float32.
absl::StatusOr<Tensor> Rsqrt(const Stream& stream, const Operand& a);
absl::Status RsqrtInto(const Stream& stream, const Operand& a,
                       const Output& out);

// e to the power of `a`, within 1.1 ULP, denormal results included. Bool and
// ints give float32.
absl::StatusOr<Tensor> Exp(const Stream& stream, const Operand& a);
absl::Status ExpInto(const Stream& stream, const Operand& a, const Output& out);

// 2 to the power of `a`, exact if that is whole. Bool and ints give float32.
absl::StatusOr<Tensor> Exp2(const Stream& stream, const Operand& a);
absl::Status Exp2Into(const Stream& stream, const Operand& a,
                      const Output& out);

// e^a - 1, as accurate near 0 as elsewhere. Bool and ints give float32.
absl::StatusOr<Tensor> Expm1(const Stream& stream, const Operand& a);
absl::Status Expm1Into(const Stream& stream, const Operand& a,
                       const Output& out);

// The hyperbolic tangent, within 3 ULP. Bool and ints give float32.
absl::StatusOr<Tensor> Tanh(const Stream& stream, const Operand& a);
absl::Status TanhInto(const Stream& stream, const Operand& a,
                      const Output& out);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_ELEMENTARY_H_
