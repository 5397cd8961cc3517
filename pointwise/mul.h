#ifndef GEMOPS_POINTWISE_MUL_H_
#define GEMOPS_POINTWISE_MUL_H_

#include "gemops/pointwise/operand.h"

namespace gemops {

// a * b, as `torch.mul`. Ints wrap, and two bools give their AND.
absl::StatusOr<Tensor> Mul(const Stream& stream, const Operand& a,
                           const Operand& b);
absl::Status MulInto(const Stream& stream, const Operand& a, const Operand& b,
                     const Output& out);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_MUL_H_
