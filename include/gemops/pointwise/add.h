#ifndef GEMOPS_POINTWISE_ADD_H_
#define GEMOPS_POINTWISE_ADD_H_

#include "gemops/pointwise/operand.h"

namespace gemops {

// a + alpha * b, as `torch.add`, with one rounding. Ints wrap, and two bools
// give their OR.
//
// `alpha` converts to the result's dtype, or to float32 if that is a 16-bit
// float, and must lie within its range. It may be a float only if the result
// is, and a bool only if the result is.
absl::StatusOr<Tensor> Add(const Stream& stream, const Operand& a,
                           const Operand& b, const Scalar& alpha = 1);
absl::Status AddInto(const Stream& stream, const Operand& a, const Operand& b,
                     const Scalar& alpha, const Output& out);
inline absl::Status AddInto(const Stream& stream, const Operand& a,
                            const Operand& b, const Output& out) {
  return AddInto(stream, a, b, 1, out);
}

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_ADD_H_
