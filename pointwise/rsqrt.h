#ifndef GEMOPS_POINTWISE_RSQRT_H_
#define GEMOPS_POINTWISE_RSQRT_H_

#include "gemops/pointwise/operand.h"

namespace gemops {

// 1 / sqrt(a), with each step correctly rounded, so within 1.5 ULP. Bool and
// ints give float32.
absl::StatusOr<Tensor> Rsqrt(const Stream& stream, const Operand& a);
absl::Status RsqrtInto(const Stream& stream, const Operand& a,
                       const Output& out);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_RSQRT_H_
