// Losses of `input` against `target`, which broadcast and must promote to a
// float. Halves are summed in float32 and rounded once. A backward op takes
// `grad`, the gradient of the loss, and gives that of `input`. There, and in
// HuberLoss, the operands that have dims must have one dtype.

#ifndef GEMOPS_LOSS_LOSSES_H_
#define GEMOPS_LOSS_LOSSES_H_

#include "gemops/ops/loss_reduction.h"  // IWYU pragma: export
#include "gemops/pointwise/operand.h"

namespace gemops {

// The square of the difference.
absl::StatusOr<Tensor> MseLoss(const Stream& stream, const Operand& input,
                               const Operand& target,
                               LossReduction reduction = LossReduction::kMean);
absl::Status MseLossInto(const Stream& stream, const Operand& input,
                         const Operand& target, LossReduction reduction,
                         const Output& out);
absl::StatusOr<Tensor> MseLossBackward(
    const Stream& stream, const Operand& grad, const Operand& input,
    const Operand& target, LossReduction reduction = LossReduction::kMean);
absl::Status MseLossBackwardInto(const Stream& stream, const Operand& grad,
                                 const Operand& input, const Operand& target,
                                 LossReduction reduction, const Output& out);

// Half of that up to a difference of `delta`, which is positive, and a straight
// line beyond.
absl::StatusOr<Tensor> HuberLoss(const Stream& stream, const Operand& input,
                                 const Operand& target,
                                 LossReduction reduction = LossReduction::kMean,
                                 const Scalar& delta = 1);
absl::Status HuberLossInto(const Stream& stream, const Operand& input,
                           const Operand& target, LossReduction reduction,
                           const Scalar& delta, const Output& out);
absl::StatusOr<Tensor> HuberLossBackward(
    const Stream& stream, const Operand& grad, const Operand& input,
    const Operand& target, LossReduction reduction = LossReduction::kMean,
    const Scalar& delta = 1);
absl::Status HuberLossBackwardInto(const Stream& stream, const Operand& grad,
                                   const Operand& input, const Operand& target,
                                   LossReduction reduction, const Scalar& delta,
                                   const Output& out);

// The Huber loss over its `beta`, which is not negative.
absl::StatusOr<Tensor> SmoothL1Loss(
    const Stream& stream, const Operand& input, const Operand& target,
    LossReduction reduction = LossReduction::kMean, const Scalar& beta = 1);
absl::Status SmoothL1LossInto(const Stream& stream, const Operand& input,
                              const Operand& target, LossReduction reduction,
                              const Scalar& beta, const Output& out);
absl::StatusOr<Tensor> SmoothL1LossBackward(
    const Stream& stream, const Operand& grad, const Operand& input,
    const Operand& target, LossReduction reduction = LossReduction::kMean,
    const Scalar& beta = 1);
absl::Status SmoothL1LossBackwardInto(const Stream& stream, const Operand& grad,
                                      const Operand& input,
                                      const Operand& target,
                                      LossReduction reduction,
                                      const Scalar& beta, const Output& out);

}  // namespace gemops

#endif  // GEMOPS_LOSS_LOSSES_H_
