// Ops of three operands, which optimizers are made of.

#ifndef GEMOPS_POINTWISE_BLENDS_H_
#define GEMOPS_POINTWISE_BLENDS_H_

#include "gemops/pointwise/operand.h"

namespace gemops {

// a + weight * (b - a), exact at both ends. Floats only, and the operands that
// have dims must have one dtype.
absl::StatusOr<Tensor> Lerp(const Stream& stream, const Operand& a,
                            const Operand& b, const Operand& weight);
absl::Status LerpInto(const Stream& stream, const Operand& a, const Operand& b,
                      const Operand& weight, const Output& out);

// a + value * b * c. Ints wrap, and bool is kUnimplemented.
absl::StatusOr<Tensor> Addcmul(const Stream& stream, const Operand& a,
                               const Operand& b, const Operand& c,
                               const Scalar& value = 1);
absl::Status AddcmulInto(const Stream& stream, const Operand& a,
                         const Operand& b, const Operand& c,
                         const Scalar& value, const Output& out);

// a + value * b / c. Floats only.
absl::StatusOr<Tensor> Addcdiv(const Stream& stream, const Operand& a,
                               const Operand& b, const Operand& c,
                               const Scalar& value = 1);
absl::Status AddcdivInto(const Stream& stream, const Operand& a,
                         const Operand& b, const Operand& c,
                         const Scalar& value, const Output& out);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_BLENDS_H_
