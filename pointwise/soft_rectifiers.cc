// The ops of soft_rectifiers.h that choose their arithmetic by their arguments.

#include "gemops/pointwise/soft_rectifiers.h"

#include "gemops/pointwise/functors.h"

namespace gemops {

absl::Status EluBackwardInto(const Stream& stream, const Operand& grad,
                             const Operand& a, const Scalar& alpha,
                             const Scalar& scale, const Scalar& input_scale,
                             const Output& out) {
  GEMOPS_OFFER(stream, "elu_backward", grad, a, alpha, scale, input_scale,
               /*is_result=*/false, out);
  return pointwise::Map("elu_backward", kEluSlopeFunctor, stream,
                        {grad, a, alpha, scale, input_scale}, out);
}

absl::StatusOr<Tensor> EluBackward(const Stream& stream, const Operand& grad,
                                   const Operand& a, const Scalar& alpha,
                                   const Scalar& scale,
                                   const Scalar& input_scale) {
  return Allocating(EluBackwardInto, stream, grad, a, alpha, scale,
                    input_scale);
}

namespace {

absl::Status ByEither(const Stream& stream, const Operand& grad,
                      const Operand& a, const Scalar& alpha,
                      const Scalar& scale, const Scalar& input_scale,
                      bool is_result, const Output& out) {
  if (!is_result) {
    return EluBackwardInto(stream, grad, a, alpha, scale, input_scale, out);
  }
  if (AsDouble(alpha) < 0) {
    return absl::InvalidArgumentError(
        "elu_backward: with a negative alpha, the result does not tell the "
        "input's sign");
  }
  return pointwise::Map("elu_backward", kEluSlopeByResultFunctor, stream,
                        {grad, a, alpha, scale, input_scale}, out);
}

}  // namespace

GEMOPS_ROWS(Declare<ByEither>(
    "elu_backward(grad, a, alpha, scale, input_scale, is_result)",
    pointwise::kOnFloats))

}  // namespace gemops
