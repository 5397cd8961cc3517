#ifndef GEMOPS_POINTWISE_FMOD_H_
#define GEMOPS_POINTWISE_FMOD_H_

#include "gemops/pointwise/operand.h"

namespace gemops {

// What truncating division leaves, as `torch.fmod`: it is exact, and has the
// sign of `a`. Bools and integer zero divisors are errors, as for TruncDiv.
absl::StatusOr<Tensor> Fmod(const Stream& stream, const Operand& a,
                            const Operand& b);
absl::Status FmodInto(const Stream& stream, const Operand& a, const Operand& b,
                      const Output& out);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_FMOD_H_
