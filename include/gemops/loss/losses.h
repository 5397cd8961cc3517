// Losses of `input` against `target`, which broadcast and must promote to a
// float. Halves are summed in float32 and rounded once. A backward op takes
// `grad`, the gradient of the loss, and gives that of `input`. There, and in
// HuberLoss, the operands that have dims must have one dtype.

#ifndef GEMOPS_LOSS_LOSSES_H_
#define GEMOPS_LOSS_LOSSES_H_

#include <optional>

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

// -weight * (target * ln(input) + (1 - target) * ln(1 - input)), with each
// logarithm at least -100. All tensors have one dtype, `target` has the sizes
// of `input`, and the others broadcast to those. An input or a target outside
// [0, 1] is kOutOfRange, and is reported as a bad index is.
absl::StatusOr<Tensor> BinaryCrossEntropy(
    const Stream& stream, const View& input, const View& target,
    const std::optional<View>& weight = std::nullopt,
    LossReduction reduction = LossReduction::kMean);
absl::Status BinaryCrossEntropyInto(const Stream& stream, const View& input,
                                    const View& target,
                                    const std::optional<View>& weight,
                                    LossReduction reduction, const Output& out);
absl::Status BinaryCrossEntropyBackwardInto(const Stream& stream,
                                            const View& grad, const View& input,
                                            const View& target,
                                            const std::optional<View>& weight,
                                            LossReduction reduction,
                                            const Output& out);

// The same of sigmoid(input), without the floor and for any values.
// `pos_weight` multiplies the first term.
absl::StatusOr<Tensor> BinaryCrossEntropyWithLogits(
    const Stream& stream, const View& input, const View& target,
    const std::optional<View>& weight = std::nullopt,
    const std::optional<View>& pos_weight = std::nullopt,
    LossReduction reduction = LossReduction::kMean);
absl::Status BinaryCrossEntropyWithLogitsInto(
    const Stream& stream, const View& input, const View& target,
    const std::optional<View>& weight, const std::optional<View>& pos_weight,
    LossReduction reduction, const Output& out);

}  // namespace gemops

#endif  // GEMOPS_LOSS_LOSSES_H_
