#ifndef DOWNSTREAM_ROBUST_H_
#define DOWNSTREAM_ROBUST_H_

#include "gemops/pointwise/operand.h"

namespace robust {

// The Huber loss: quadratic in a - b up to `delta`, and linear beyond.
absl::StatusOr<gemops::Tensor> Huber(const gemops::Stream& stream,
                                     const gemops::Operand& a,
                                     const gemops::Operand& b,
                                     const gemops::Scalar& delta);
absl::Status HuberInto(const gemops::Stream& stream, const gemops::Operand& a,
                       const gemops::Operand& b, const gemops::Scalar& delta,
                       const gemops::Output& out);

}  // namespace robust

#endif  // DOWNSTREAM_ROBUST_H_
