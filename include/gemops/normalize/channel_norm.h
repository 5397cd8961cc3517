// Norms of an input of sizes [N, C, ...], whose weight and bias have sizes [C].
// A new result is channels_last if the input suggests that, else row-major.

#ifndef GEMOPS_NORMALIZE_CHANNEL_NORM_H_
#define GEMOPS_NORMALIZE_CHANNEL_NORM_H_

#include <utility>

#include "gemops/normalize/normalization.h"

namespace gemops {

// Over each of `groups` runs of channels in each sample. The statistics have
// sizes [N, groups].
absl::StatusOr<Normalized> GroupNorm(const Stream& stream, const View& input,
                                     int64_t groups, const Affine& affine = {},
                                     double epsilon = kDefaultEpsilon);
absl::Status GroupNormInto(const Stream& stream, const View& input,
                           int64_t groups, const Affine& affine, double epsilon,
                           const NormalizedOutputs& out);

absl::StatusOr<Gradients> GroupNormBackward(
    const Stream& stream, const View& grad, const View& input, int64_t groups,
    const View& mean, const View& rstd,
    const std::optional<View>& weight = std::nullopt);
absl::Status GroupNormBackwardInto(const Stream& stream, const View& grad,
                                   const View& input, int64_t groups,
                                   const View& mean, const View& rstd,
                                   const std::optional<View>& weight,
                                   const GradientOutputs& out);

// Each has sizes [C] and a dtype that a weight may have, and moves a share of
// `momentum` of the way to the batch's mean, or to its unbiased variance.
struct RunningStatistics {
  std::optional<MutableView> mean = {};
  std::optional<MutableView> variance = {};
  double momentum = 0.1;
};

// Over each channel of the whole batch, as in training. The statistics have
// sizes [C]. Where neither the variance nor `epsilon` is above 0, rstd is 0.
absl::StatusOr<Normalized> BatchNorm(const Stream& stream, const View& input,
                                     const Affine& affine = {},
                                     const RunningStatistics& running = {},
                                     double epsilon = kDefaultEpsilon);
absl::Status BatchNormInto(const Stream& stream, const View& input,
                           const Affine& affine,
                           const RunningStatistics& running, double epsilon,
                           const NormalizedOutputs& out);

// Only each channel's mean and biased variance, for a fused function to apply.
absl::StatusOr<std::pair<Tensor, Tensor>> BatchStatistics(
    const Stream& stream, const View& input,
    const RunningStatistics& running = {});
absl::Status BatchStatisticsInto(const Stream& stream, const View& input,
                                 const RunningStatistics& running,
                                 const Output& mean, const Output& variance);

absl::StatusOr<Gradients> BatchNormBackward(
    const Stream& stream, const View& grad, const View& input, const View& mean,
    const View& rstd, const std::optional<View>& weight = std::nullopt);
absl::Status BatchNormBackwardInto(const Stream& stream, const View& grad,
                                   const View& input, const View& mean,
                                   const View& rstd,
                                   const std::optional<View>& weight,
                                   const GradientOutputs& out);

// By a given mean and variance, as in inference.
absl::StatusOr<Normalized> FrozenBatchNorm(const Stream& stream,
                                           const View& input, const View& mean,
                                           const View& variance,
                                           const Affine& affine = {},
                                           double epsilon = kDefaultEpsilon);
absl::Status FrozenBatchNormInto(const Stream& stream, const View& input,
                                 const View& mean, const View& variance,
                                 const Affine& affine, double epsilon,
                                 const NormalizedOutputs& out);

absl::StatusOr<Gradients> FrozenBatchNormBackward(
    const Stream& stream, const View& grad, const View& input, const View& mean,
    const View& variance, const std::optional<View>& weight = std::nullopt,
    double epsilon = kDefaultEpsilon);
absl::Status FrozenBatchNormBackwardInto(const Stream& stream, const View& grad,
                                         const View& input, const View& mean,
                                         const View& variance,
                                         const std::optional<View>& weight,
                                         double epsilon,
                                         const GradientOutputs& out);

}  // namespace gemops

#endif  // GEMOPS_NORMALIZE_CHANNEL_NORM_H_
