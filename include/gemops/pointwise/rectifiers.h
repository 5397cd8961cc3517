// The activations that are made of straight pieces; Hardtanh is in bounds.h. A
// backward op takes `grad`, the gradient of the result, and gives that of `a`.
// Floats only, unless a contract says otherwise.

#ifndef GEMOPS_POINTWISE_RECTIFIERS_H_
#define GEMOPS_POINTWISE_RECTIFIERS_H_

#include "gemops/pointwise/operand.h"

namespace gemops {

// `a`, or 0 where it is below. Ints too.
absl::StatusOr<Tensor> Relu(const Stream& stream, const Operand& a);
absl::Status ReluInto(const Stream& stream, const Operand& a,
                      const Output& out);

// `value` where a <= threshold, and `a` elsewhere. Ints too. With a threshold
// of 0, the second is also the backward of Relu.
absl::StatusOr<Tensor> Threshold(const Stream& stream, const Operand& a,
                                 const Scalar& threshold, const Scalar& value);
absl::Status ThresholdInto(const Stream& stream, const Operand& a,
                           const Scalar& threshold, const Scalar& value,
                           const Output& out);
absl::StatusOr<Tensor> ThresholdBackward(const Stream& stream,
                                         const Operand& grad, const Operand& a,
                                         const Scalar& threshold);
absl::Status ThresholdBackwardInto(const Stream& stream, const Operand& grad,
                                   const Operand& a, const Scalar& threshold,
                                   const Output& out);

// `a` where it is above 0, and a * negative_slope elsewhere.
absl::StatusOr<Tensor> LeakyRelu(const Stream& stream, const Operand& a,
                                 const Scalar& negative_slope = 0.01);
absl::Status LeakyReluInto(const Stream& stream, const Operand& a,
                           const Scalar& negative_slope, const Output& out);
absl::StatusOr<Tensor> LeakyReluBackward(const Stream& stream,
                                         const Operand& grad, const Operand& a,
                                         const Scalar& negative_slope = 0.01);
absl::Status LeakyReluBackwardInto(const Stream& stream, const Operand& grad,
                                   const Operand& a,
                                   const Scalar& negative_slope,
                                   const Output& out);

// `grad` strictly between the bounds, and 0 at them and beyond.
absl::StatusOr<Tensor> HardtanhBackward(const Stream& stream,
                                        const Operand& grad, const Operand& a,
                                        const Scalar& min_val = -1,
                                        const Scalar& max_val = 1);
absl::Status HardtanhBackwardInto(const Stream& stream, const Operand& grad,
                                  const Operand& a, const Scalar& min_val,
                                  const Scalar& max_val, const Output& out);

// clamp(a + 3, 0, 6) / 6.
absl::StatusOr<Tensor> Hardsigmoid(const Stream& stream, const Operand& a);
absl::Status HardsigmoidInto(const Stream& stream, const Operand& a,
                             const Output& out);
absl::StatusOr<Tensor> HardsigmoidBackward(const Stream& stream,
                                           const Operand& grad,
                                           const Operand& a);
absl::Status HardsigmoidBackwardInto(const Stream& stream, const Operand& grad,
                                     const Operand& a, const Output& out);

// a * hardsigmoid(a).
absl::StatusOr<Tensor> Hardswish(const Stream& stream, const Operand& a);
absl::Status HardswishInto(const Stream& stream, const Operand& a,
                           const Output& out);
absl::StatusOr<Tensor> HardswishBackward(const Stream& stream,
                                         const Operand& grad, const Operand& a);
absl::Status HardswishBackwardInto(const Stream& stream, const Operand& grad,
                                   const Operand& a, const Output& out);

// LeakyRelu with a slope that is a tensor. Those with dims have one dtype.
absl::StatusOr<Tensor> Prelu(const Stream& stream, const Operand& a,
                             const Operand& weight);
absl::Status PreluInto(const Stream& stream, const Operand& a,
                       const Operand& weight, const Output& out);
// Both gradients have the broadcast sizes, so the weight's is yet to be summed.
absl::Status PreluBackwardInto(const Stream& stream, const Operand& grad,
                               const Operand& a, const Operand& weight,
                               const Output& of_a, const Output& of_weight);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_RECTIFIERS_H_
