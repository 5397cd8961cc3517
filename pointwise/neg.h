#ifndef GEMOPS_POINTWISE_NEG_H_
#define GEMOPS_POINTWISE_NEG_H_

#include "gemops/pointwise/operand.h"

namespace gemops {

// -a, as `torch.neg`. Ints wrap, and bool is kUnimplemented. A given `out` must
// have the dtype of `a`.
absl::StatusOr<Tensor> Neg(const Stream& stream, const Operand& a);
absl::Status NegInto(const Stream& stream, const Operand& a, const Output& out);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_NEG_H_
