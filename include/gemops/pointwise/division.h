// What divisions leave. Their quotients are in div.h.

#ifndef GEMOPS_POINTWISE_DIVISION_H_
#define GEMOPS_POINTWISE_DIVISION_H_

#include "gemops/pointwise/operand.h"

namespace gemops {

// What floor division leaves, as `torch.remainder`: it has the sign of `b`,
// except that a float zero keeps the sign of `a`. Bools and integer zero
// divisors are errors, as for FloorDiv.
absl::StatusOr<Tensor> Remainder(const Stream& stream, const Operand& a,
                                 const Operand& b);
absl::Status RemainderInto(const Stream& stream, const Operand& a,
                           const Operand& b, const Output& out);

// What truncating division leaves, as `torch.fmod`: it is exact, and has the
// sign of `a`. Bools and integer zero divisors are errors, as for TruncDiv.
absl::StatusOr<Tensor> Fmod(const Stream& stream, const Operand& a,
                            const Operand& b);
absl::Status FmodInto(const Stream& stream, const Operand& a, const Operand& b,
                      const Output& out);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_DIVISION_H_
