// The error function and its kin. Each is within the error that docs/ops.md
// lists, with C's special values. Bool and ints give float32.

#ifndef GEMOPS_POINTWISE_SPECIAL_H_
#define GEMOPS_POINTWISE_SPECIAL_H_

#include "gemops/pointwise/operand.h"

namespace gemops {

// The error function.
absl::StatusOr<Tensor> Erf(const Stream& stream, const Operand& a);
absl::Status ErfInto(const Stream& stream, const Operand& a, const Output& out);

// 1 - erf(a), as accurate in the tail as elsewhere.
absl::StatusOr<Tensor> Erfc(const Stream& stream, const Operand& a);
absl::Status ErfcInto(const Stream& stream, const Operand& a,
                      const Output& out);

// The inverse of Erf: ±inf at ±1, and NaN beyond.
absl::StatusOr<Tensor> Erfinv(const Stream& stream, const Operand& a);
absl::Status ErfinvInto(const Stream& stream, const Operand& a,
                        const Output& out);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_SPECIAL_H_
