// The gated linear unit, and the log of the sigmoid. A backward op takes
// `grad`, the gradient of the result, and gives that of `a`. Floats only.

#ifndef GEMOPS_POINTWISE_GATES_H_
#define GEMOPS_POINTWISE_GATES_H_

#include <cstdint>

#include "gemops/pointwise/operand.h"

namespace gemops {

// The first half of `a` along `dim`, times the sigmoid of the second half. That
// dim's size must be even. The backward's `grad` has the sizes of a half, and
// its new result is row-major.
absl::StatusOr<Tensor> Glu(const Stream& stream, const View& a,
                           int64_t dim = -1);
absl::Status GluInto(const Stream& stream, const View& a, int64_t dim,
                     const Output& out);
absl::StatusOr<Tensor> GluBackward(const Stream& stream, const View& grad,
                                   const View& a, int64_t dim = -1);
absl::Status GluBackwardInto(const Stream& stream, const View& grad,
                             const View& a, int64_t dim, const Output& out);

// ln(sigmoid(a)), without overflow.
absl::StatusOr<Tensor> LogSigmoid(const Stream& stream, const Operand& a);
absl::Status LogSigmoidInto(const Stream& stream, const Operand& a,
                            const Output& out);
absl::StatusOr<Tensor> LogSigmoidBackward(const Stream& stream,
                                          const Operand& grad,
                                          const Operand& a);
absl::Status LogSigmoidBackwardInto(const Stream& stream, const Operand& grad,
                                    const Operand& a, const Output& out);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_GATES_H_
