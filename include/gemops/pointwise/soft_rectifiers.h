// The activations that round off a rectifier's corner. A backward op takes
// `grad`, the gradient of the result, and gives that of `a`. Floats only.

#ifndef GEMOPS_POINTWISE_SOFT_RECTIFIERS_H_
#define GEMOPS_POINTWISE_SOFT_RECTIFIERS_H_

#include "gemops/pointwise/operand.h"

namespace gemops {

// ln(1 + e^(a * beta)) / beta, but `a` where a * beta is above `threshold`.
absl::StatusOr<Tensor> Softplus(const Stream& stream, const Operand& a,
                                const Scalar& beta = 1,
                                const Scalar& threshold = 20);
absl::Status SoftplusInto(const Stream& stream, const Operand& a,
                          const Scalar& beta, const Scalar& threshold,
                          const Output& out);
absl::StatusOr<Tensor> SoftplusBackward(const Stream& stream,
                                        const Operand& grad, const Operand& a,
                                        const Scalar& beta = 1,
                                        const Scalar& threshold = 20);
absl::Status SoftplusBackwardInto(const Stream& stream, const Operand& grad,
                                  const Operand& a, const Scalar& beta,
                                  const Scalar& threshold, const Output& out);

// `scale` times: `a` above 0, and alpha * (e^(a * input_scale) - 1) elsewhere.
absl::StatusOr<Tensor> Elu(const Stream& stream, const Operand& a,
                           const Scalar& alpha = 1, const Scalar& scale = 1,
                           const Scalar& input_scale = 1);
absl::Status EluInto(const Stream& stream, const Operand& a,
                     const Scalar& alpha, const Scalar& scale,
                     const Scalar& input_scale, const Output& out);
absl::StatusOr<Tensor> EluBackward(const Stream& stream, const Operand& grad,
                                   const Operand& a, const Scalar& alpha = 1,
                                   const Scalar& scale = 1,
                                   const Scalar& input_scale = 1);
absl::Status EluBackwardInto(const Stream& stream, const Operand& grad,
                             const Operand& a, const Scalar& alpha,
                             const Scalar& scale, const Scalar& input_scale,
                             const Output& out);

// a * tanh(softplus(a)).
absl::StatusOr<Tensor> Mish(const Stream& stream, const Operand& a);
absl::Status MishInto(const Stream& stream, const Operand& a,
                      const Output& out);
absl::StatusOr<Tensor> MishBackward(const Stream& stream, const Operand& grad,
                                    const Operand& a);
absl::Status MishBackwardInto(const Stream& stream, const Operand& grad,
                              const Operand& a, const Output& out);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_SOFT_RECTIFIERS_H_
