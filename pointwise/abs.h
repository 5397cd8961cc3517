#ifndef GEMOPS_POINTWISE_ABS_H_
#define GEMOPS_POINTWISE_ABS_H_

#include "gemops/pointwise/operand.h"

namespace gemops {

// |a|, as `torch.abs`. The least int gives itself, and bool is kUnimplemented.
// A given `out` must have the dtype of `a`.
absl::StatusOr<Tensor> Abs(const Stream& stream, const Operand& a);
absl::Status AbsInto(const Stream& stream, const Operand& a, const Output& out);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_ABS_H_
