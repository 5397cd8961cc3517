// Everyday arithmetic. Add, Sub and Div have headers of their own.

#ifndef GEMOPS_POINTWISE_ARITHMETIC_H_
#define GEMOPS_POINTWISE_ARITHMETIC_H_

#include "gemops/pointwise/operand.h"

namespace gemops {

// a * b, as `torch.mul`. Ints wrap, and two bools give their AND.
absl::StatusOr<Tensor> Mul(const Stream& stream, const Operand& a,
                           const Operand& b);
absl::Status MulInto(const Stream& stream, const Operand& a, const Operand& b,
                     const Output& out);

// The greater of the two, as `torch.maximum`: NaN if either is, and `a` if they
// tie, as -0 and 0 do.
absl::StatusOr<Tensor> Maximum(const Stream& stream, const Operand& a,
                               const Operand& b);
absl::Status MaximumInto(const Stream& stream, const Operand& a,
                         const Operand& b, const Output& out);

// The lesser of the two, as `torch.minimum`: NaN if either is, and `a` if they
// tie, as -0 and 0 do.
absl::StatusOr<Tensor> Minimum(const Stream& stream, const Operand& a,
                               const Operand& b);
absl::Status MinimumInto(const Stream& stream, const Operand& a,
                         const Operand& b, const Output& out);

// -a, as `torch.neg`. Ints wrap, and bool is kUnimplemented. A given `out` must
// have the dtype of `a`.
absl::StatusOr<Tensor> Neg(const Stream& stream, const Operand& a);
absl::Status NegInto(const Stream& stream, const Operand& a, const Output& out);

// |a|, as `torch.abs`. The least int gives itself, and bool is kUnimplemented.
// A given `out` must have the dtype of `a`.
absl::StatusOr<Tensor> Abs(const Stream& stream, const Operand& a);
absl::Status AbsInto(const Stream& stream, const Operand& a, const Output& out);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_ARITHMETIC_H_
