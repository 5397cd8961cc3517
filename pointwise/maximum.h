#ifndef GEMOPS_POINTWISE_MAXIMUM_H_
#define GEMOPS_POINTWISE_MAXIMUM_H_

#include "gemops/pointwise/operand.h"

namespace gemops {

// The greater of the two, as `torch.maximum`: NaN if either is, and `a` if they
// tie, as -0 and 0 do.
absl::StatusOr<Tensor> Maximum(const Stream& stream, const Operand& a,
                               const Operand& b);
absl::Status MaximumInto(const Stream& stream, const Operand& a,
                         const Operand& b, const Output& out);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_MAXIMUM_H_
