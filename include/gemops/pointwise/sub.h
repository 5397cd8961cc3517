#ifndef GEMOPS_POINTWISE_SUB_H_
#define GEMOPS_POINTWISE_SUB_H_

#include "gemops/pointwise/operand.h"

namespace gemops {

// a - alpha * b, as `torch.sub`: Add with -alpha, except that a bool operand is
// kUnimplemented.
absl::StatusOr<Tensor> Sub(const Stream& stream, const Operand& a,
                           const Operand& b, const Scalar& alpha = 1);
absl::Status SubInto(const Stream& stream, const Operand& a, const Operand& b,
                     const Scalar& alpha, const Output& out);
inline absl::Status SubInto(const Stream& stream, const Operand& a,
                            const Operand& b, const Output& out) {
  return SubInto(stream, a, b, 1, out);
}

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_SUB_H_
