#include "gemops/window/edge_pad.h"

#include <string_view>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/device/stream_internals.h"
#include "gemops/ops/declare.h"
#include "gemops/ops/layout.h"
#include "gemops/window/front_end.h"

namespace gemops {
namespace {

using enum PadMode;
using window::Checked;
using window::kOfFloatImages;
using window::Method;

// By mode, by the number of dims, and by whether it is the gradient.
constexpr std::string_view kNames[2][2][2] = {
    {{"reflection_pad1d", "reflection_pad1d_backward"},
     {"reflection_pad2d", "reflection_pad2d_backward"}},
    {{"replication_pad1d", "replication_pad1d_backward"},
     {"replication_pad2d", "replication_pad2d_backward"}}};

absl::StatusOr<window::Plan> PlanPadding(const Stream& stream, PadMode mode,
                                         int dims, const View& input,
                                         DimSpan padding) {
  const Method method =
      mode == kReflect ? Method::kReflect : Method::kReplicate;
  GEMOPS_DECLARE_OR_RETURN(
      plan, window::PlanFor(stream, method, dims, input, kNumberDTypes));
  if (std::ssize(padding) != 2 * dims) {
    return absl::InvalidArgumentError(absl::StrCat("padding must have ",
                                                   2 * dims, " widths, but is ",
                                                   DimsToString(padding)));
  }
  for (int i = 0; i < dims; ++i) {
    window::Axis& axis = plan.axis(dims - 1 - i);
    int64_t padded = axis.input;
    for (const int64_t width : padding.subspan(2 * i, 2)) {
      GEMOPS_RETURN_IF_ERROR(
          Checked("a width", width, -window::kSizeLimit).status());
      if (mode == kReflect && width >= axis.input) {
        return absl::InvalidArgumentError(
            absl::StrCat("a width of ", width,
                         " must be less than its dim, of ", axis.input));
      }
      padded += width;
    }
    GEMOPS_DECLARE_OR_RETURN(size, Checked("the padded size", padded, 1));
    axis.output = size;
    axis.padding = static_cast<int32_t>(padding[2 * i]);
  }
  // PyTorch's GPU kernels give row-major results.
  if (StreamInternals::has_gpu_strides(stream)) plan.is_channels_last = false;
  return plan;
}

template <PadMode kMode, int kDims>
absl::Status Forward(const Stream& stream, const View& input, DimSpan padding,
                     const Output& out) {
  const std::string_view name = kNames[static_cast<int>(kMode)][kDims - 1][0];
  GEMOPS_OFFER(stream, name, input, padding, out);
  return window::Forward(name, stream,
                         PlanPadding(stream, kMode, kDims, input, padding),
                         input, out);
}

template <PadMode kMode, int kDims>
absl::Status Backward(const Stream& stream, const View& grad, const View& input,
                      DimSpan padding, const Output& out) {
  const std::string_view name = kNames[static_cast<int>(kMode)][kDims - 1][1];
  GEMOPS_OFFER(stream, name, grad, input, padding, out);
  return window::Backward(name, stream,
                          PlanPadding(stream, kMode, kDims, input, padding),
                          input.dtype(), grad, out);
}

}  // namespace

absl::Status PadInto(const Stream& stream, const View& input, DimSpan padding,
                     PadMode mode, const Output& out) {
  const auto row =
      padding.size() <= 2
          ? (mode == kReflect ? Forward<kReflect, 1> : Forward<kReplicate, 1>)
          : (mode == kReflect ? Forward<kReflect, 2> : Forward<kReplicate, 2>);
  return row(stream, input, padding, out);
}

absl::StatusOr<Tensor> Pad(const Stream& stream, const View& input,
                           DimSpan padding, PadMode mode) {
  return Allocating(PadInto, stream, input, padding, mode);
}

absl::Status PadBackwardInto(const Stream& stream, const View& grad,
                             const View& input, DimSpan padding, PadMode mode,
                             const Output& out) {
  const auto row =
      padding.size() <= 2
          ? (mode == kReflect ? Backward<kReflect, 1> : Backward<kReplicate, 1>)
          : (mode == kReflect ? Backward<kReflect, 2>
                              : Backward<kReplicate, 2>);
  return row(stream, grad, input, padding, out);
}

constexpr OpFacts kOfNumbers = {Family::kWindow, kNumberDTypes};

GEMOPS_ROWS(
    Declare<Forward<kReflect, 1>>("reflection_pad1d(input, padding)",
                                  kOfNumbers),
    Declare<Forward<kReflect, 2>>("reflection_pad2d(input, padding)",
                                  kOfNumbers),
    Declare<Forward<kReplicate, 1>>("replication_pad1d(input, padding)",
                                    kOfNumbers),
    Declare<Forward<kReplicate, 2>>("replication_pad2d(input, padding)",
                                    kOfNumbers),
    Declare<Backward<kReflect, 1>>(
        "reflection_pad1d_backward(grad, input, padding)", kOfFloatImages),
    Declare<Backward<kReflect, 2>>(
        "reflection_pad2d_backward(grad, input, padding)", kOfFloatImages),
    Declare<Backward<kReplicate, 1>>(
        "replication_pad1d_backward(grad, input, padding)", kOfFloatImages),
    Declare<Backward<kReplicate, 2>>(
        "replication_pad2d_backward(grad, input, padding)", kOfFloatImages))

}  // namespace gemops
