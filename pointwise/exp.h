#ifndef GEMOPS_POINTWISE_EXP_H_
#define GEMOPS_POINTWISE_EXP_H_

#include "gemops/pointwise/operand.h"

namespace gemops {

// e to the power of `a`, within 1.1 ULP, denormal results included. Bool and
// ints give float32.
absl::StatusOr<Tensor> Exp(const Stream& stream, const Operand& a);
absl::Status ExpInto(const Stream& stream, const Operand& a, const Output& out);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_EXP_H_
