// Powers.

#ifndef GEMOPS_POINTWISE_POWER_H_
#define GEMOPS_POINTWISE_POWER_H_

#include "gemops/pointwise/operand.h"

namespace gemops {

// `a` to the power of `b`, as `torch.pow`. Floats have C's special values,
// except that the numbers 0.5, -0.5 and -1 as `b` give Sqrt, Rsqrt and
// Reciprocal. Ints wrap. With them a negative number as `b` is an error, and a
// negative element gives 0 unless `a` is 1 or -1. Two bools are kUnimplemented.
absl::StatusOr<Tensor> Pow(const Stream& stream, const Operand& a,
                           const Operand& b);
absl::Status PowInto(const Stream& stream, const Operand& a, const Operand& b,
                     const Output& out);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_POWER_H_
