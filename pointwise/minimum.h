#ifndef GEMOPS_POINTWISE_MINIMUM_H_
#define GEMOPS_POINTWISE_MINIMUM_H_

#include "gemops/pointwise/operand.h"

namespace gemops {

// The lesser of the two, as `torch.minimum`: NaN if either is, and `a` if they
// tie, as -0 and 0 do.
absl::StatusOr<Tensor> Minimum(const Stream& stream, const Operand& a,
                               const Operand& b);
absl::Status MinimumInto(const Stream& stream, const Operand& a,
                         const Operand& b, const Output& out);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_MINIMUM_H_
