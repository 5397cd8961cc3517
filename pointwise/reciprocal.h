#ifndef GEMOPS_POINTWISE_RECIPROCAL_H_
#define GEMOPS_POINTWISE_RECIPROCAL_H_

#include "gemops/pointwise/operand.h"

namespace gemops {

// 1 / a, correctly rounded. Bool and ints give float32.
absl::StatusOr<Tensor> Reciprocal(const Stream& stream, const Operand& a);
absl::Status ReciprocalInto(const Stream& stream, const Operand& a,
                            const Output& out);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_RECIPROCAL_H_
