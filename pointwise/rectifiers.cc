// The ops of rectifiers.h whose arguments are not simply their functor's.

#include "gemops/pointwise/rectifiers.h"

#include "gemops/pointwise/functors.h"

namespace gemops {

absl::Status LeakyReluBackwardInto(const Stream& stream, const Operand& grad,
                                   const Operand& a,
                                   const Scalar& negative_slope,
                                   const Output& out) {
  GEMOPS_OFFER(stream, "leaky_relu_backward", grad, a, negative_slope,
               /*self_is_result=*/false, out);
  return pointwise::Map("leaky_relu_backward", kLeakyReluSlopeFunctor, stream,
                        {grad, a, negative_slope}, out);
}

absl::StatusOr<Tensor> LeakyReluBackward(const Stream& stream,
                                         const Operand& grad, const Operand& a,
                                         const Scalar& negative_slope) {
  return Allocating(LeakyReluBackwardInto, stream, grad, a, negative_slope);
}

absl::Status PreluBackwardInto(const Stream& stream, const Operand& grad,
                               const Operand& a, const Operand& weight,
                               const Output& of_a, const Output& of_weight) {
  GEMOPS_OFFER(stream, "_prelu_kernel_backward", grad, a, weight, of_a,
               of_weight);
  // In this order the operands choose the results' layout.
  return pointwise::Map("_prelu_kernel_backward", kPreluSlopesFunctor, stream,
                        {a, weight, grad}, of_a, &of_weight);
}

namespace {

absl::Status ByEither(const Stream& stream, const Operand& grad,
                      const Operand& a, const Scalar& negative_slope,
                      bool is_result, const Output& out) {
  if (is_result && AsDouble(negative_slope) < 0) {
    return absl::InvalidArgumentError(
        "leaky_relu_backward: with a negative slope, the result does not tell "
        "the input's sign");
  }
  return LeakyReluBackwardInto(stream, grad, a, negative_slope, out);
}

}  // namespace

GEMOPS_ROWS(
    Declare<ByEither>(
        "leaky_relu_backward(grad, a, negative_slope, self_is_result)",
        pointwise::kOnFloats),
    Declare<PreluBackwardInto>("_prelu_kernel_backward(grad, a, weight)",
                               pointwise::kOnFloats))

}  // namespace gemops
