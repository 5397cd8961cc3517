#include "gemops/window/upsample.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/declare.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/layout.h"
#include "gemops/window/front_end.h"

namespace gemops {
namespace {

using enum Interpolation;
using window::kOfFloatImages;
using window::Method;
using window::Plan;

using Scale = std::optional<Scalar>;

constexpr DTypeSet kPixelDTypes = {kFloatDTypes.bits |
                                   DTypeSet::Of({DType::kUInt8}).bits};

// By interpolation, by the number of dims, and by whether it is the gradient.
constexpr std::string_view kNames[3][2][2] = {
    {{"upsample_nearest1d", "upsample_nearest1d_backward"},
     {"upsample_nearest2d", "upsample_nearest2d_backward"}},
    {{"_upsample_nearest_exact1d", "_upsample_nearest_exact1d_backward"},
     {"_upsample_nearest_exact2d", "_upsample_nearest_exact2d_backward"}},
    {{"upsample_linear1d", "upsample_linear1d_backward"},
     {"upsample_bilinear2d", "upsample_bilinear2d_backward"}}};

std::string_view NameOf(Interpolation interpolation, int dims,
                        bool is_backward) {
  return kNames[static_cast<int>(std::min(interpolation, kLinear))][dims - 1]
               [is_backward];
}

// Axis::scale, as PyTorch computes it in F.
template <class F>
double StepOf(const window::Axis& axis, bool aligns_corners,
              const Scale& scale) {
  if (aligns_corners) {
    return axis.output > 1 ? F(axis.input - 1) / F(axis.output - 1) : 0;
  }
  if (scale && AsDouble(*scale) > 0) {
    return F(std::min<double>(1 / AsDouble(*scale), window::kSizeLimit));
  }
  return F(axis.input) / F(axis.output);
}

// `source` is the input, or the gradient of the output.
absl::StatusOr<Plan> PlanResizing(const Stream& stream,
                                  Interpolation interpolation,
                                  const View& source, DimSpan input_size,
                                  DimSpan output_size,
                                  absl::Span<const Scale> scales) {
  GEMOPS_RETURN_IF_ERROR(CheckView("input", source, stream.device()));
  const bool is_linear = interpolation >= kLinear;
  if (!(is_linear ? kFloatDTypes : kPixelDTypes).Has(source.dtype())) {
    return NotImplementedFor(source.dtype());
  }
  const auto dims = static_cast<int>(scales.size());
  if (std::ssize(output_size) != dims || std::ssize(input_size) != dims + 2) {
    return absl::InvalidArgumentError(absl::StrCat(
        "output_size must have ", dims, " values and the input ", dims + 2,
        " dims, but they are ", DimsToString(output_size), " and ",
        DimsToString(input_size)));
  }
  GEMOPS_DECLARE_OR_RETURN(
      plan, window::PlanFor(is_linear ? Method::kLinear : Method::kNearest,
                            dims, input_size));
  plan.is_channels_last = SuggestsChannelsLast(source);
  const bool aligns = interpolation == kLinearAlignCorners;
  const bool is_wide = is_linear && source.dtype() == DType::kFloat64;
  bool is_identity = true;
  for (int i = 0; i < dims; ++i) {
    window::Axis& axis = plan.axis(i);
    GEMOPS_DECLARE_OR_RETURN(size,
                             window::Checked("output_size", output_size[i], 1));
    axis.output = size;
    axis.centre = aligns || interpolation == kNearest ? 0 : 0.5F;
    axis.scale =
        (is_wide ? StepOf<double> : StepOf<float>)(axis, aligns, scales[i]);
    is_identity &= axis.output == axis.input && (aligns || axis.scale == 1);
  }
  // Padding by nothing is a copy. A blend would make 0 times an infinity NaN.
  if (is_identity) plan.filter.method = Method::kReplicate;
  return plan;
}

// The rows, which have the parameters of PyTorch's kernels: a scale for each
// resized dim.

template <Interpolation kInterpolation, class... Scales>
absl::Status Nearest(const Stream& stream, const View& input,
                     DimSpan output_size, const Scales&... scales,
                     const Output& out) {
  const std::string_view name =
      NameOf(kInterpolation, sizeof...(Scales), false);
  GEMOPS_OFFER(stream, name, input, output_size, scales..., out);
  return window::Forward(name, stream,
                         PlanResizing(stream, kInterpolation, input,
                                      input.sizes(), output_size, {scales...}),
                         input, out);
}

template <Interpolation kInterpolation, class... Scales>
absl::Status NearestBackward(const Stream& stream, const View& grad,
                             DimSpan output_size, DimSpan input_size,
                             const Scales&... scales, const Output& out) {
  const std::string_view name = NameOf(kInterpolation, sizeof...(Scales), true);
  GEMOPS_OFFER(stream, name, grad, output_size, input_size, scales..., out);
  return window::Backward(name, stream,
                          PlanResizing(stream, kInterpolation, grad, input_size,
                                       output_size, {scales...}),
                          grad.dtype(), grad, out);
}

template <class... Scales>
absl::Status Linear(const Stream& stream, const View& input,
                    DimSpan output_size, bool align_corners,
                    const Scales&... scales, const Output& out) {
  const std::string_view name = NameOf(kLinear, sizeof...(Scales), false);
  GEMOPS_OFFER(stream, name, input, output_size, align_corners, scales..., out);
  return window::Forward(
      name, stream,
      PlanResizing(stream, align_corners ? kLinearAlignCorners : kLinear, input,
                   input.sizes(), output_size, {scales...}),
      input, out);
}

template <class... Scales>
absl::Status LinearBackward(const Stream& stream, const View& grad,
                            DimSpan output_size, DimSpan input_size,
                            bool align_corners, const Scales&... scales,
                            const Output& out) {
  const std::string_view name = NameOf(kLinear, sizeof...(Scales), true);
  GEMOPS_OFFER(stream, name, grad, output_size, input_size, align_corners,
               scales..., out);
  return window::Backward(
      name, stream,
      PlanResizing(stream, align_corners ? kLinearAlignCorners : kLinear, grad,
                   input_size, output_size, {scales...}),
      grad.dtype(), grad, out);
}

// Calls `run` with a Scale for each resized dim.
template <class Function>
absl::Status WithScales(const Upsampling& upsampling, Function run) {
  const std::vector<double>& scales = upsampling.scales;
  const size_t dims = upsampling.output_size.size();
  if (dims < 1 || dims > 2 || (!scales.empty() && scales.size() != dims)) {
    return absl::InvalidArgumentError(
        "upsample: output_size must have 1 or 2 values, and scales as many or "
        "none");
  }
  const auto scale = [&](size_t i) {
    return scales.empty() ? Scale() : Scale(scales[i]);
  };
  return dims == 1 ? run(scale(0)) : run(scale(0), scale(1));
}

}  // namespace

absl::Status UpsampleInto(const Stream& stream, const View& input,
                          const Upsampling& upsampling, const Output& out) {
  const Interpolation kind = upsampling.interpolation;
  return WithScales(upsampling, [&]<class... Scales>(const Scales&... scales) {
    if (kind >= kLinear) {
      return Linear<Scales...>(stream, input, upsampling.output_size,
                               kind == kLinearAlignCorners, scales..., out);
    }
    const auto row = kind == kNearest ? Nearest<kNearest, Scales...>
                                      : Nearest<kNearestExact, Scales...>;
    return row(stream, input, upsampling.output_size, scales..., out);
  });
}

absl::StatusOr<Tensor> Upsample(const Stream& stream, const View& input,
                                const Upsampling& upsampling) {
  return Allocating(UpsampleInto, stream, input, upsampling);
}

absl::Status UpsampleBackwardInto(const Stream& stream, const View& grad,
                                  DimSpan input_size,
                                  const Upsampling& upsampling,
                                  const Output& out) {
  const Interpolation kind = upsampling.interpolation;
  return WithScales(upsampling, [&]<class... Scales>(const Scales&... scales) {
    if (kind >= kLinear) {
      return LinearBackward<Scales...>(stream, grad, upsampling.output_size,
                                       input_size, kind == kLinearAlignCorners,
                                       scales..., out);
    }
    const auto row = kind == kNearest
                         ? NearestBackward<kNearest, Scales...>
                         : NearestBackward<kNearestExact, Scales...>;
    return row(stream, grad, upsampling.output_size, input_size, scales...,
               out);
  });
}

constexpr OpFacts kOfPixels = {Family::kWindow, kPixelDTypes};

GEMOPS_ROWS(
    Declare<Nearest<kNearest, Scale>>(
        "upsample_nearest1d(input, output_size, scales)", kOfPixels),
    Declare<Nearest<kNearest, Scale, Scale>>(
        "upsample_nearest2d(input, output_size, scales_h, scales_w)",
        kOfPixels),
    Declare<Nearest<kNearestExact, Scale>>(
        "_upsample_nearest_exact1d(input, output_size, scales)", kOfPixels),
    Declare<Nearest<kNearestExact, Scale, Scale>>(
        "_upsample_nearest_exact2d(input, output_size, scales_h, scales_w)",
        kOfPixels),
    Declare<Linear<Scale>>(
        "upsample_linear1d(input, output_size, align_corners, scales)",
        kOfFloatImages),
    Declare<Linear<Scale, Scale>>("upsample_bilinear2d(input, output_size, "
                                  "align_corners, scales_h, scales_w)",
                                  kOfFloatImages),
    Declare<NearestBackward<kNearest, Scale>>(
        "upsample_nearest1d_backward(grad, output_size, input_size, scales)",
        kOfFloatImages),
    Declare<NearestBackward<kNearest, Scale, Scale>>(
        "upsample_nearest2d_backward(grad, output_size, input_size, scales_h, "
        "scales_w)",
        kOfFloatImages),
    Declare<NearestBackward<kNearestExact, Scale>>(
        "_upsample_nearest_exact1d_backward(grad, output_size, input_size, "
        "scales)",
        kOfFloatImages),
    Declare<NearestBackward<kNearestExact, Scale, Scale>>(
        "_upsample_nearest_exact2d_backward(grad, output_size, input_size, "
        "scales_h, scales_w)",
        kOfFloatImages),
    Declare<LinearBackward<Scale>>(
        "upsample_linear1d_backward(grad, output_size, input_size, "
        "align_corners, scales)",
        kOfFloatImages),
    Declare<LinearBackward<Scale, Scale>>(
        "upsample_bilinear2d_backward(grad, output_size, input_size, "
        "align_corners, scales_h, scales_w)",
        kOfFloatImages))

}  // namespace gemops
