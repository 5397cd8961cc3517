// The ops of gates.h that choose their arithmetic by their arguments.

#include "gemops/pointwise/gates.h"

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/device/stream_internals.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/layout.h"
#include "gemops/pointwise/functors.h"

namespace gemops {

namespace {

template <class ViewType>
absl::StatusOr<std::pair<ViewType, ViewType>> Halves(const ViewType& whole,
                                                     int64_t dim) {
  GEMOPS_RETURN_IF_ERROR(Named("a", whole.Validate()));
  GEMOPS_DECLARE_OR_RETURN(axis, WrapDim(dim, whole.rank()));
  if (whole.rank() == 0 || whole.sizes()[axis] % 2 != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("a has sizes ", DimsToString(whole.sizes()),
                     ", which do not halve along dim ", dim));
  }
  const int64_t half = whole.sizes()[axis] / 2;
  return std::pair(*whole.Slice(axis, 0, half),
                   *whole.Slice(axis, half, 2 * half));
}

// The place for the whole gradient, once the operands are known to be right.
absl::StatusOr<MutableView> GradientOf(const Stream& stream, const View& grad,
                                       const View& a, const View& half,
                                       const Output& out) {
  GEMOPS_RETURN_IF_ERROR(CheckView("grad", grad, stream.device()));
  GEMOPS_RETURN_IF_ERROR(CheckView("a", a, stream.device()));
  if (!IsFloating(a.dtype())) {
    return NotImplementedFor(a.dtype());
  }
  GEMOPS_RETURN_IF_ERROR(CheckSameDType("grad", a.dtype(), grad));
  if (!SameDims(grad.sizes(), half.sizes())) {
    return absl::InvalidArgumentError(
        absl::StrCat("grad has sizes ", DimsToString(grad.sizes()),
                     ", but a half of a has ", DimsToString(half.sizes())));
  }
  return ResolveOutput("out", out, RowMajorSpec(a.dtype(), a.sizes()), stream);
}

}  // namespace

absl::Status GluInto(const Stream& stream, const View& a, int64_t dim,
                     const Output& out) {
  GEMOPS_OFFER(stream, "glu", a, dim, out);
  GEMOPS_DECLARE_OR_RETURN(halves, Named("glu", Halves(a, dim)));
  return pointwise::Map("glu", kGatedFunctor, stream,
                        {halves.first, halves.second}, out);
}

absl::StatusOr<Tensor> Glu(const Stream& stream, const View& a, int64_t dim) {
  return Allocating(GluInto, stream, a, dim);
}

absl::Status GluBackwardInto(const Stream& stream, const View& grad,
                             const View& a, int64_t dim, const Output& out) {
  GEMOPS_OFFER(stream, "glu_backward", grad, a, dim, out);
  constexpr std::string_view kName = "glu_backward";
  GEMOPS_DECLARE_OR_RETURN(halves, Named(kName, Halves(a, dim)));
  GEMOPS_DECLARE_OR_RETURN(
      whole, Named(kName, GradientOf(stream, grad, a, halves.first, out)));
  GEMOPS_DECLARE_OR_RETURN(slopes, Halves(whole, dim));
  const Output second = slopes.second;
  return pointwise::Map(kName, kGatedSlopesFunctor, stream,
                        {grad, halves.first, halves.second}, slopes.first,
                        &second);
}

absl::StatusOr<Tensor> GluBackward(const Stream& stream, const View& grad,
                                   const View& a, int64_t dim) {
  return Allocating(GluBackwardInto, stream, grad, a, dim);
}

absl::Status LogSigmoidInto(const Stream& stream, const Operand& a,
                            const Output& out) {
  // The table's row has a second output, which this function does not want.
  static constexpr Op kRow[] = {
      Declare<LogSigmoidInto>("log_sigmoid_forward(a)", pointwise::kOnFloats)};
  GEMOPS_IF_VENDOR(stream, Offer(stream, RowCall(kRow, kRow->name, a, out)));
  return pointwise::Map("log_sigmoid", kLogOfSigmoidFunctor, stream, {a}, out);
}

absl::StatusOr<Tensor> LogSigmoid(const Stream& stream, const Operand& a) {
  return Allocating(LogSigmoidInto, stream, a);
}

absl::Status LogSigmoidBackwardInto(const Stream& stream, const Operand& grad,
                                    const Operand& a, const Output& out) {
  GEMOPS_OFFER(stream, "log_sigmoid_backward", grad, a, std::nullopt, out);
  return pointwise::Map("log_sigmoid_backward", kLogOfSigmoidSlopeFunctor,
                        stream, {grad, a}, out);
}

absl::StatusOr<Tensor> LogSigmoidBackward(const Stream& stream,
                                          const Operand& grad,
                                          const Operand& a) {
  return Allocating(LogSigmoidBackwardInto, stream, grad, a);
}

namespace {

// PyTorch passes a buffer from one direction to the other, empty on its GPU.
absl::Status WithBuffer(const Stream& stream, const Operand& a,
                        const Output& out, const Output& buffer) {
  constexpr std::string_view kName = "log_sigmoid_forward";
  if (!StreamInternals::has_gpu_strides(stream)) {
    return pointwise::Map(kName, kLogOfSigmoidAndDecayFunctor, stream, {a}, out,
                          &buffer);
  }
  const auto both = [&](const TensorSpec& spec) -> absl::StatusOr<MutableView> {
    GEMOPS_DECLARE_OR_RETURN(result, out.Resolve(spec));
    GEMOPS_RETURN_IF_ERROR(
        buffer.Resolve(RowMajorSpec(spec.dtype, {0})).status());
    return result;
  };
  return pointwise::Map(kName, kLogOfSigmoidFunctor, stream, {a}, both);
}

absl::Status IgnoringBuffer(const Stream& stream, const Operand& grad,
                            const Operand& a, const std::optional<View>&,
                            const Output& out) {
  return LogSigmoidBackwardInto(stream, grad, a, out);
}

}  // namespace

GEMOPS_ROWS(Declare<GluInto>("glu(a, dim)", pointwise::kOnFloats),
            Declare<GluBackwardInto>("glu_backward(grad, a, dim)",
                                     pointwise::kOnFloats),
            Declare<WithBuffer>("log_sigmoid_forward(a)", pointwise::kOnFloats),
            Declare<IgnoringBuffer>("log_sigmoid_backward(grad, a, buffer)",
                                    pointwise::kOnFloats))

}  // namespace gemops
