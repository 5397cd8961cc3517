#include "gemops/window/pool.h"

#include <algorithm>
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

using window::Checked;
using window::kOfFloatImages;
using window::Method;
using window::Plan;

// A Window as the rows take it. As in PyTorch, one value may serve both dims.
struct Lists {
  DimSpan kernel_size;
  DimSpan stride;
  DimSpan padding;
  DimSpan dilation;
  bool ceil_mode;
};

absl::StatusOr<int32_t> ValueFor(std::string_view name, DimSpan list, int dims,
                                 int i, int64_t least, int64_t otherwise) {
  if (std::ssize(list) > dims) {
    return absl::InvalidArgumentError(
        absl::StrCat(name, " has more values than the ", dims,
                     " pooled dims: ", DimsToString(list)));
  }
  return Checked(name, list.empty() ? otherwise : list[i % list.size()], least);
}

absl::Status SetWindow(const Lists& lists, int dims, int i,
                       window::Axis& axis) {
  GEMOPS_DECLARE_OR_RETURN(
      kernel, ValueFor("kernel_size", lists.kernel_size, dims, i, 1, 0));
  GEMOPS_DECLARE_OR_RETURN(
      stride, ValueFor("stride", lists.stride, dims, i, 1, kernel));
  GEMOPS_DECLARE_OR_RETURN(padding,
                           ValueFor("padding", lists.padding, dims, i, 0, 0));
  GEMOPS_DECLARE_OR_RETURN(dilation,
                           ValueFor("dilation", lists.dilation, dims, i, 1, 1));
  if (padding > kernel / 2) {
    return absl::InvalidArgumentError(absl::StrCat(
        "padding of ", padding, " is over half of kernel_size, ", kernel));
  }
  GEMOPS_DECLARE_OR_RETURN(span,
                           Checked("the dilated kernel's size",
                                   int64_t{kernel - 1} * dilation + 1, 1));
  const int64_t room = int64_t{axis.input} + 2 * padding - span +
                       (lists.ceil_mode ? stride - 1 : 0);
  int64_t count = room < 0 ? 0 : room / stride + 1;
  // No window starts in the padding at the end.
  if (lists.ceil_mode && (count - 1) * stride >= axis.input + padding) --count;
  if (count < 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("a window of ", span, " does not fit a dim of ",
                     axis.input, " with padding of ", padding));
  }
  axis = {axis.input, static_cast<int32_t>(count), kernel, stride, dilation,
          padding};
  return absl::OkStatus();
}

absl::StatusOr<Plan> PlanPooling(const Stream& stream, Method method, int dims,
                                 const View& input, const Lists& lists) {
  GEMOPS_DECLARE_OR_RETURN(
      plan, window::PlanFor(stream, method, dims, input, kFloatDTypes));
  for (int i = 0; i < dims; ++i) {
    GEMOPS_RETURN_IF_ERROR(SetWindow(lists, dims, i, plan.axis(i)));
  }
  // PyTorch's GPU kernel pools a signal as an image of one row.
  if (dims == 1 && input.rank() == 3 &&
      StreamInternals::has_gpu_strides(stream)) {
    const DimSpan sizes = input.sizes();
    const DimSpan strides = input.strides();
    plan.is_channels_last = SuggestsChannelsLast(
        View(input.data(), input.dtype(), Inserted(sizes, 2, 1),
             Inserted(strides, 2,
                      sizes[2] > 1 ? sizes[2] * strides[2] : strides[2])));
  }
  return plan;
}

absl::StatusOr<Plan> PlanAverage(const Stream& stream, int dims,
                                 const View& input, const Lists& lists,
                                 std::optional<bool> count_include_pad,
                                 std::optional<int64_t> divisor_override) {
  if (divisor_override == 0) {
    return absl::InvalidArgumentError("divisor_override must not be 0");
  }
  GEMOPS_DECLARE_OR_RETURN(
      plan, PlanPooling(stream, Method::kAverage, dims, input, lists));
  plan.filter.rows.counts_padding = plan.filter.columns.counts_padding =
      count_include_pad.value_or(true);
  plan.filter.divisor_override = divisor_override.value_or(0);
  return plan;
}

absl::StatusOr<Plan> PlanAdaptive(const Stream& stream, int dims,
                                  const View& input, DimSpan output_size) {
  GEMOPS_DECLARE_OR_RETURN(
      plan, window::PlanFor(stream, Method::kAdaptiveAverage, dims, input,
                            kFloatDTypes));
  if (std::ssize(output_size) != dims) {
    return absl::InvalidArgumentError(absl::StrCat("output_size must have ",
                                                   dims, " values, but is ",
                                                   DimsToString(output_size)));
  }
  for (int i = 0; i < dims; ++i) {
    GEMOPS_DECLARE_OR_RETURN(size, Checked("output_size", output_size[i], 1));
    plan.axis(i).output = size;
  }
  return plan;
}

// The rows, which have the parameters of PyTorch's kernels.

template <int kDims>
absl::Status Max(const Stream& stream, const View& input, DimSpan kernel_size,
                 DimSpan stride, DimSpan padding, DimSpan dilation,
                 bool ceil_mode, const Output& out) {
  const std::string_view name = kDims == 1 ? "max_pool1d" : "max_pool2d";
  GEMOPS_OFFER(stream, name, input, kernel_size, stride, padding, dilation,
               ceil_mode, out);
  return window::Forward(
      name, stream,
      PlanPooling(stream, Method::kMax, kDims, input,
                  {kernel_size, stride, padding, dilation, ceil_mode}),
      input, out);
}

absl::Status MaxWithIndices(const Stream& stream, const View& input,
                            DimSpan kernel_size, DimSpan stride,
                            DimSpan padding, DimSpan dilation, bool ceil_mode,
                            const Output& values, const Output& indices) {
  const std::string_view name = "max_pool2d_with_indices";
  GEMOPS_OFFER(stream, name, input, kernel_size, stride, padding, dilation,
               ceil_mode, values, indices);
  return window::Forward(
      name, stream,
      PlanPooling(stream, Method::kMax, 2, input,
                  {kernel_size, stride, padding, dilation, ceil_mode}),
      input, values, &indices);
}

absl::Status MaxBackward(const Stream& stream, const View& grad,
                         const View& input, DimSpan kernel_size, DimSpan stride,
                         DimSpan padding, DimSpan dilation, bool ceil_mode,
                         const View& indices, const Output& out) {
  const std::string_view name = "max_pool2d_with_indices_backward";
  GEMOPS_OFFER(stream, name, grad, input, kernel_size, stride, padding,
               dilation, ceil_mode, indices, out);
  return window::Backward(
      name, stream,
      PlanPooling(stream, Method::kMax, 2, input,
                  {kernel_size, stride, padding, dilation, ceil_mode}),
      input.dtype(), grad, out, &indices);
}

absl::Status Average1d(const Stream& stream, const View& input,
                       DimSpan kernel_size, DimSpan stride, DimSpan padding,
                       bool ceil_mode, std::optional<bool> count_include_pad,
                       const Output& out) {
  GEMOPS_OFFER(stream, "avg_pool1d", input, kernel_size, stride, padding,
               ceil_mode, count_include_pad, out);
  return window::Forward(
      "avg_pool1d", stream,
      PlanAverage(stream, 1, input,
                  {kernel_size, stride, padding, {}, ceil_mode},
                  count_include_pad, std::nullopt),
      input, out);
}

absl::Status Average2d(const Stream& stream, const View& input,
                       DimSpan kernel_size, DimSpan stride, DimSpan padding,
                       bool ceil_mode, std::optional<bool> count_include_pad,
                       std::optional<int64_t> divisor_override,
                       const Output& out) {
  GEMOPS_OFFER(stream, "avg_pool2d", input, kernel_size, stride, padding,
               ceil_mode, count_include_pad, divisor_override, out);
  return window::Forward(
      "avg_pool2d", stream,
      PlanAverage(stream, 2, input,
                  {kernel_size, stride, padding, {}, ceil_mode},
                  count_include_pad, divisor_override),
      input, out);
}

absl::Status AverageBackward(const Stream& stream, const View& grad,
                             const View& input, DimSpan kernel_size,
                             DimSpan stride, DimSpan padding, bool ceil_mode,
                             std::optional<bool> count_include_pad,
                             std::optional<int64_t> divisor_override,
                             const Output& out) {
  GEMOPS_OFFER(stream, "avg_pool2d_backward", grad, input, kernel_size, stride,
               padding, ceil_mode, count_include_pad, divisor_override, out);
  return window::Backward(
      "avg_pool2d_backward", stream,
      PlanAverage(stream, 2, input,
                  {kernel_size, stride, padding, {}, ceil_mode},
                  count_include_pad, divisor_override),
      input.dtype(), grad, out);
}

// PyTorch has one name for the function, and another for its kernel.
constexpr std::string_view kAdaptiveNames[] = {
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "_adaptive_avg_pool2d"};

template <int kName>
absl::Status Adaptive(const Stream& stream, const View& input,
                      DimSpan output_size, const Output& out) {
  GEMOPS_OFFER(stream, kAdaptiveNames[kName], input, output_size, out);
  return window::Forward(
      kAdaptiveNames[kName], stream,
      PlanAdaptive(stream, kName == 0 ? 1 : 2, input, output_size), input, out);
}

// Refuses what the rows would take to mean something else.
absl::Status CheckWindow(std::string_view name, const Window& window,
                         bool is_max, size_t least_dims) {
  const size_t dims = window.kernel_size.size();
  std::string_view problem;
  if (dims < least_dims || dims > 2) {
    problem = least_dims == 2 ? "kernel_size must have 2 values"
                              : "kernel_size must have 1 or 2 values";
  } else if (!is_max && !window.dilation.empty()) {
    problem = "only max pooling has a dilation";
  } else if (window.divisor_override && (is_max || dims == 1)) {
    problem = "only an average over two dims has a divisor_override";
  }
  return problem.empty() ? absl::OkStatus()
                         : Named(name, absl::InvalidArgumentError(problem));
}

}  // namespace

absl::Status MaxPoolInto(const Stream& stream, const View& input,
                         const Window& window, const Output& out) {
  GEMOPS_RETURN_IF_ERROR(CheckWindow("max_pool", window, /*is_max=*/true, 1));
  return (window.kernel_size.size() == 1
              ? Max<1>
              : Max<2>)(stream, input, window.kernel_size, window.stride,
                        window.padding, window.dilation, window.ceil_mode, out);
}

absl::StatusOr<Tensor> MaxPool(const Stream& stream, const View& input,
                               const Window& window) {
  return Allocating(MaxPoolInto, stream, input, window);
}

absl::Status MaxPoolWithIndicesInto(const Stream& stream, const View& input,
                                    const Window& window, const Output& values,
                                    const Output& indices) {
  GEMOPS_RETURN_IF_ERROR(CheckWindow("max_pool", window, /*is_max=*/true, 2));
  return MaxWithIndices(stream, input, window.kernel_size, window.stride,
                        window.padding, window.dilation, window.ceil_mode,
                        values, indices);
}

absl::StatusOr<ValuesAndIndices> MaxPoolWithIndices(const Stream& stream,
                                                    const View& input,
                                                    const Window& window) {
  return internal::IntoNew(
      stream, [&](const Output& values, const Output& indices) {
        return MaxPoolWithIndicesInto(stream, input, window, values, indices);
      });
}

absl::Status MaxPoolBackwardInto(const Stream& stream, const View& grad,
                                 const View& input, const View& indices,
                                 const Window& window, const Output& out) {
  GEMOPS_RETURN_IF_ERROR(CheckWindow("max_pool", window, /*is_max=*/true, 2));
  return MaxBackward(stream, grad, input, window.kernel_size, window.stride,
                     window.padding, window.dilation, window.ceil_mode, indices,
                     out);
}

absl::Status AvgPoolInto(const Stream& stream, const View& input,
                         const Window& window, const Output& out) {
  GEMOPS_RETURN_IF_ERROR(CheckWindow("avg_pool", window, /*is_max=*/false, 1));
  if (window.kernel_size.size() == 1) {
    return Average1d(stream, input, window.kernel_size, window.stride,
                     window.padding, window.ceil_mode, window.count_include_pad,
                     out);
  }
  return Average2d(stream, input, window.kernel_size, window.stride,
                   window.padding, window.ceil_mode, window.count_include_pad,
                   window.divisor_override, out);
}

absl::StatusOr<Tensor> AvgPool(const Stream& stream, const View& input,
                               const Window& window) {
  return Allocating(AvgPoolInto, stream, input, window);
}

absl::Status AvgPoolBackwardInto(const Stream& stream, const View& grad,
                                 const View& input, const Window& window,
                                 const Output& out) {
  GEMOPS_RETURN_IF_ERROR(CheckWindow("avg_pool", window, /*is_max=*/false, 2));
  return AverageBackward(
      stream, grad, input, window.kernel_size, window.stride, window.padding,
      window.ceil_mode, window.count_include_pad, window.divisor_override, out);
}

absl::Status AdaptiveAvgPoolInto(const Stream& stream, const View& input,
                                 DimSpan output_size, const Output& out) {
  return (output_size.size() == 1 ? Adaptive<0> : Adaptive<1>)(stream, input,
                                                               output_size,
                                                               out);
}

absl::StatusOr<Tensor> AdaptiveAvgPool(const Stream& stream, const View& input,
                                       DimSpan output_size) {
  return Allocating(AdaptiveAvgPoolInto, stream, input, output_size);
}

absl::Status AdaptiveAvgPoolBackwardInto(const Stream& stream, const View& grad,
                                         const View& input, const Output& out) {
  const std::string_view name = "_adaptive_avg_pool2d_backward";
  GEMOPS_OFFER(stream, name, grad, input, out);
  return window::Backward(
      name, stream,
      PlanAdaptive(stream, 2, input,
                   grad.sizes().last(std::min(grad.rank(), 2))),
      input.dtype(), grad, out);
}

// PyTorch makes these of its ops over two dims.
constexpr OpFacts kOfSignals = {Family::kWindow, kFloatDTypes,
                                /*ints_become_floats=*/false,
                                /*serves_pytorch=*/false};

GEMOPS_ROWS(
    Declare<Max<1>>(
        "max_pool1d(input, kernel_size, stride, padding, dilation, ceil_mode)",
        kOfFloatImages),
    Declare<Max<2>>(
        "max_pool2d(input, kernel_size, stride, padding, dilation, ceil_mode)",
        kOfFloatImages),
    Declare<MaxWithIndices>("max_pool2d_with_indices(input, kernel_size, "
                            "stride, padding, dilation, ceil_mode)",
                            kOfFloatImages),
    Declare<MaxBackward>("max_pool2d_with_indices_backward(grad, input, "
                         "kernel_size, stride, padding, dilation, ceil_mode, "
                         "indices)",
                         kOfFloatImages),
    Declare<Average1d>("avg_pool1d(input, kernel_size, stride, padding, "
                       "ceil_mode, count_include_pad)",
                       kOfSignals),
    Declare<Average2d>("avg_pool2d(input, kernel_size, stride, padding, "
                       "ceil_mode, count_include_pad, divisor_override)",
                       kOfFloatImages),
    Declare<AverageBackward>("avg_pool2d_backward(grad, input, kernel_size, "
                             "stride, padding, ceil_mode, count_include_pad, "
                             "divisor_override)",
                             kOfFloatImages),
    Declare<Adaptive<0>>("adaptive_avg_pool1d(input, output_size)", kOfSignals),
    Declare<Adaptive<1>>("adaptive_avg_pool2d(input, output_size)",
                         kOfFloatImages),
    Declare<Adaptive<2>>("_adaptive_avg_pool2d(input, output_size)",
                         kOfFloatImages),
    Declare<AdaptiveAvgPoolBackwardInto>(
        "_adaptive_avg_pool2d_backward(grad, input)", kOfFloatImages))

}  // namespace gemops
