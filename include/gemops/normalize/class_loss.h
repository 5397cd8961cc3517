// Losses of scores for C classes, of sizes [C] or [N, C, ...], against a
// `target` of int64 or uint8 classes that has those sizes without C.
//
// A class that is out of range and not ignored is kOutOfRange. A GPU cannot
// refuse it at once: the loss is NaN, and the stream's next launch or wait
// fails.

#ifndef GEMOPS_NORMALIZE_CLASS_LOSS_H_
#define GEMOPS_NORMALIZE_CLASS_LOSS_H_

#include "gemops/normalize/normalization.h"
#include "gemops/ops/loss_reduction.h"  // IWYU pragma: export

namespace gemops {

struct ClassLossOptions {
  // Of each class, with the input's dtype. A mean is weighted too.
  std::optional<View> weight = {};
  LossReduction reduction = LossReduction::kMean;
  // A target that has no loss and no weight.
  int64_t ignore_index = -100;
};

// Both have the input's dtype.
struct ClassLoss {
  Tensor loss;
  Tensor total_weight;  // Of the targets; 0 if a batch is not reduced.
};

// The weight times minus the target's score, which is a log-probability.
absl::StatusOr<ClassLoss> NllLoss(const Stream& stream, const View& input,
                                  const View& target,
                                  const ClassLossOptions& options = {});
absl::Status NllLossInto(
    const Stream& stream, const View& input, const View& target,
    const ClassLossOptions& options, const Output& loss,
    const std::optional<Output>& total_weight = std::nullopt);

// `grad` has the loss's sizes. Only the input's dtype and sizes are used.
absl::StatusOr<Tensor> NllLossBackward(const Stream& stream, const View& grad,
                                       const View& input, const View& target,
                                       const View& total_weight,
                                       const ClassLossOptions& options = {});
absl::Status NllLossBackwardInto(const Stream& stream, const View& grad,
                                 const View& input, const View& target,
                                 const View& total_weight,
                                 const ClassLossOptions& options,
                                 const Output& out);

// NllLoss of LogSoftmax, which reads the logits once and stores none of that.
absl::StatusOr<ClassLoss> CrossEntropy(const Stream& stream, const View& input,
                                       const View& target,
                                       const ClassLossOptions& options = {});
absl::Status CrossEntropyInto(
    const Stream& stream, const View& input, const View& target,
    const ClassLossOptions& options, const Output& loss,
    const std::optional<Output>& total_weight = std::nullopt);

}  // namespace gemops

#endif  // GEMOPS_NORMALIZE_CLASS_LOSS_H_
