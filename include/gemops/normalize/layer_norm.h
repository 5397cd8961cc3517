// Norms over the last dims, whose sizes are `shape`. So are those of the weight
// and the bias. A new result is row-major, and the statistics have the input's
// sizes with 1 in those dims.
//
// A row's result has bits that depend only on its own values and on the device.

#ifndef GEMOPS_NORMALIZE_LAYER_NORM_H_
#define GEMOPS_NORMALIZE_LAYER_NORM_H_

#include "gemops/normalize/normalization.h"

namespace gemops {

// (input - mean) * rstd * weight + bias.
absl::StatusOr<Normalized> LayerNorm(const Stream& stream, const View& input,
                                     DimSpan shape, const Affine& affine = {},
                                     double epsilon = kDefaultEpsilon);
absl::Status LayerNormInto(const Stream& stream, const View& input,
                           DimSpan shape, const Affine& affine, double epsilon,
                           const NormalizedOutputs& out);

absl::StatusOr<Gradients> LayerNormBackward(
    const Stream& stream, const View& grad, const View& input, DimSpan shape,
    const View& mean, const View& rstd,
    const std::optional<View>& weight = std::nullopt);
absl::Status LayerNormBackwardInto(const Stream& stream, const View& grad,
                                   const View& input, DimSpan shape,
                                   const View& mean, const View& rstd,
                                   const std::optional<View>& weight,
                                   const GradientOutputs& out);

// The same about a mean of 0. No mean is written.
absl::StatusOr<Normalized> RmsNorm(const Stream& stream, const View& input,
                                   DimSpan shape, const Affine& affine = {},
                                   double epsilon = kDefaultEpsilon);
absl::Status RmsNormInto(const Stream& stream, const View& input, DimSpan shape,
                         const Affine& affine, double epsilon,
                         const NormalizedOutputs& out);

absl::StatusOr<Gradients> RmsNormBackward(
    const Stream& stream, const View& grad, const View& input, DimSpan shape,
    const View& rstd, const std::optional<View>& weight = std::nullopt);
absl::Status RmsNormBackwardInto(const Stream& stream, const View& grad,
                                 const View& input, DimSpan shape,
                                 const View& rstd,
                                 const std::optional<View>& weight,
                                 const GradientOutputs& out);

}  // namespace gemops

#endif  // GEMOPS_NORMALIZE_LAYER_NORM_H_
