#include "gemops/normalize/layer_norm.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>

#include "absl/strings/str_cat.h"
#include "gemops/engines/row/job.h"
#include "gemops/normalize/offers.h"
#include "gemops/normalize/pytorch.h"
#include "gemops/normalize/results.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/layout.h"

namespace gemops {
namespace lanes {
namespace {
#include "gemops/normalize/layer_norm-inl.h"
}  // namespace
}  // namespace lanes

GEMOPS_ROW_OP_GROUP(LayerNormPrograms);

namespace {

using row::Array;
using row::Fit;

struct Shape {
  row::Arrangement rows;
  TensorSpec statistics;
};

// Accepts the input and the weight.
absl::StatusOr<Shape> Accept(Job& job, const View& input, DimSpan shape,
                             const std::optional<View>& weight) {
  GEMOPS_RETURN_IF_ERROR(job.AcceptFloats("input", input));
  const auto count = static_cast<int>(shape.size());
  const int first = input.rank() - count;
  if (shape.empty() || shape.size() > input.sizes().size() ||
      !SameDims(input.sizes().subspan(first), shape)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "shape ", DimsToString(shape), " is not one or more last sizes of ",
        DimsToString(input.sizes())));
  }
  if (std::ranges::count(shape, 0) > 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("shape ", DimsToString(shape), " has no elements"));
  }
  const DType wide = Widened(input.dtype());
  GEMOPS_RETURN_IF_ERROR(
      job.Accept("weight", weight, shape, {input.dtype(), wide}));
  Dims sizes(input.sizes().begin(), input.sizes().end());
  std::fill(sizes.begin() + first, sizes.end(), 1);
  return Shape{row::Arrangement::RowMajor(input.rank(), first, count),
               RowMajorSpec(wide, sizes)};
}

template <bool kCenters>
absl::Status Forward(const Stream& stream, const View& input, DimSpan shape,
                     const Affine& affine, double epsilon,
                     const NormalizedOutputs& out) {
  Job job(stream);
  GEMOPS_DECLARE_OR_RETURN(own, Accept(job, input, shape, affine.weight));
  const DType dtype = input.dtype();
  GEMOPS_RETURN_IF_ERROR(
      job.Accept("bias", affine.bias, shape, {dtype, Widened(dtype)}));

  const Array values = job.Write(
      "values", out.values, RowMajorSpec(dtype, input.sizes()), Fit::kInPlace);
  const lanes::Forward<kCenters> program = {
      epsilon,
      kCenters ? job.Write("mean", out.mean, own.statistics, Fit::kAnyFloat)
               : Array(),
      job.Write("rstd", out.rstd, own.statistics, Fit::kAnyFloat)};
  row::Rows rows = job.ReadRows(own.rows, dtype, input);
  rows.output = values;
  rows.weight = job.Read(affine.weight);
  rows.bias = job.Read(affine.bias);
  job.Run(program, rows);
  return job.Finish();
}

template <bool kCenters>
absl::Status Backward(const Stream& stream, const View& grad, const View& input,
                      DimSpan shape, const View& mean, const View& rstd,
                      const std::optional<View>& weight,
                      const GradientOutputs& out) {
  Job job(stream);
  GEMOPS_DECLARE_OR_RETURN(own, Accept(job, input, shape, weight));
  const DType dtype = input.dtype();
  const DType wide = Widened(dtype);
  GEMOPS_RETURN_IF_ERROR(job.Accept("grad", grad, input.sizes(), {dtype}));
  GEMOPS_RETURN_IF_ERROR(
      job.Accept("rstd", rstd, own.statistics.sizes, {wide, dtype}));
  GEMOPS_RETURN_IF_ERROR(
      job.Accept("mean", mean, own.statistics.sizes, {wide, dtype}));

  const Array gradient =
      job.Write("input's gradient", out.input,
                RowMajorSpec(dtype, input.sizes()), Fit::kInPlace);
  const TensorSpec along =
      RowMajorSpec(weight ? weight->dtype() : dtype, shape);
  const lanes::SumColumns totals = {
      job.Write("weight's gradient", out.weight, along, Fit::kAnyFloat),
      job.Write("bias's gradient", out.bias, along, Fit::kAnyFloat)};
  row::Rows rows = job.ReadRows(own.rows, dtype, input, &grad);
  rows.output = gradient;
  rows.weight = job.Read(weight);
  rows.writes_partials = out.weight || out.bias;
  const row::Partials sums = job.Run(
      lanes::Backward<kCenters>{kCenters ? job.Read(mean, wide) : Array(),
                                job.Read(rstd, wide)},
      rows);
  if (const std::byte* const first = sums.array.data) {
    const int64_t each = sums.pieces * rows.length;
    job.Run(totals,
            {.dtype = wide,
             .length = sums.pieces,
             .inner = rows.length,
             .inputs = {{first, each}, {first + each * SizeOf(wide), each}}});
  } else {
    job.Fill(totals.weight, rows.length, 0);
    job.Fill(totals.bias, rows.length, 0);
  }
  return job.Finish();
}

}  // namespace

absl::Status LayerNormInto(const Stream& stream, const View& input,
                           DimSpan shape, const Affine& affine, double epsilon,
                           const NormalizedOutputs& out) {
  GEMOPS_OFFER_AS(
      stream,
      GEMOPS_ROW_CALL("native_layer_norm", input, shape, affine.weight,
                      affine.bias, epsilon, out.values, out.mean, out.rstd),
      LayerNormInto, input, shape, affine, epsilon, out);
  return Named("layer_norm",
               Forward<true>(stream, input, shape, affine, epsilon, out));
}

absl::StatusOr<Normalized> LayerNorm(const Stream& stream, const View& input,
                                     DimSpan shape, const Affine& affine,
                                     double epsilon) {
  return normalize::AllocatingThree<Normalized>(LayerNormInto, stream, input,
                                                shape, affine, epsilon);
}

absl::Status LayerNormBackwardInto(const Stream& stream, const View& grad,
                                   const View& input, DimSpan shape,
                                   const View& mean, const View& rstd,
                                   const std::optional<View>& weight,
                                   const GradientOutputs& out) {
  GEMOPS_OFFER_AS(stream,
                  GEMOPS_ROW_CALL("native_layer_norm_backward", grad, input,
                                  shape, mean, rstd, weight, std::nullopt,
                                  MaskOf(out), out.input, out.weight, out.bias),
                  LayerNormBackwardInto, grad, input, shape, mean, rstd, weight,
                  out);
  return Named("layer_norm_backward", Backward<true>(stream, grad, input, shape,
                                                     mean, rstd, weight, out));
}

absl::StatusOr<Gradients> LayerNormBackward(const Stream& stream,
                                            const View& grad, const View& input,
                                            DimSpan shape, const View& mean,
                                            const View& rstd,
                                            const std::optional<View>& weight) {
  return normalize::AllocatingThree<Gradients>(
      LayerNormBackwardInto, stream, grad, input, shape, mean, rstd, weight);
}

absl::Status RmsNormInto(const Stream& stream, const View& input, DimSpan shape,
                         const Affine& affine, double epsilon,
                         const NormalizedOutputs& out) {
  GEMOPS_OFFER_AS(stream,
                  GEMOPS_ROW_CALL("_fused_rms_norm", input, shape,
                                  affine.weight, epsilon, out.values, out.rstd)
                      .If(!affine.bias),
                  RmsNormInto, input, shape, affine, epsilon, out);
  return Named("rms_norm",
               Forward<false>(stream, input, shape, affine, epsilon, out));
}

absl::StatusOr<Normalized> RmsNorm(const Stream& stream, const View& input,
                                   DimSpan shape, const Affine& affine,
                                   double epsilon) {
  return normalize::AllocatingThree<Normalized>(RmsNormInto, stream, input,
                                                shape, affine, epsilon);
}

absl::Status RmsNormBackwardInto(const Stream& stream, const View& grad,
                                 const View& input, DimSpan shape,
                                 const View& rstd,
                                 const std::optional<View>& weight,
                                 const GradientOutputs& out) {
  GEMOPS_OFFER_AS(
      stream,
      GEMOPS_ROW_CALL("_fused_rms_norm_backward", grad, input, shape, rstd,
                      weight, MaskOf(out, 2), out.input, out.weight)
          .If(!out.bias),
      RmsNormBackwardInto, grad, input, shape, rstd, weight, out);
  return Named("rms_norm_backward", Backward<false>(stream, grad, input, shape,
                                                    rstd, rstd, weight, out));
}

absl::StatusOr<Gradients> RmsNormBackward(const Stream& stream,
                                          const View& grad, const View& input,
                                          DimSpan shape, const View& rstd,
                                          const std::optional<View>& weight) {
  return normalize::AllocatingThree<Gradients>(
      RmsNormBackwardInto, stream, grad, input, shape, rstd, weight);
}

namespace pytorch {
namespace {

// The CPU keeps statistics in the parameters' dtype. A GPU keeps them wide, and
// takes no parameters that are.
absl::StatusOr<DType> StatisticsDType(const Stream& stream, const View& input,
                                      const Maybe& weight, const Maybe& bias) {
  GEMOPS_DECLARE_OR_RETURN(dtype,
                           SharedDType(input, {Given(weight), Given(bias)}));
  if (!IsGpu(stream)) return dtype;
  GEMOPS_RETURN_IF_ERROR(
      Require(dtype == input.dtype(), "the parameters have another dtype"));
  return Widened(dtype);
}

absl::Status NativeLayerNorm(const Stream& stream, const View& input,
                             DimSpan shape, const Maybe& weight,
                             const Maybe& bias, const Scalar& eps,
                             const Output& out, const Output& mean,
                             const Output& rstd) {
  GEMOPS_DECLARE_OR_RETURN(dtype, StatisticsDType(stream, input, weight, bias));
  return LayerNormInto(stream, input, shape, {weight, bias}, AsDouble(eps),
                       {out, Retyped{mean, dtype}, Retyped{rstd, dtype}});
}

absl::Status NativeLayerNormBackward(const Stream& stream, const View& grad,
                                     const View& input, DimSpan shape,
                                     const View& mean, const View& rstd,
                                     const Maybe& weight, const Maybe& bias,
                                     Mask mask, const Output& of_input,
                                     const Output& of_weight,
                                     const Output& of_bias) {
  GEMOPS_DECLARE_OR_RETURN(dtype,
                           SharedDType(input, {Given(weight), Given(bias)}));
  const Retyped like_bias = {of_bias, dtype};
  const GradientOutputs out = {mask.If(0, of_input), mask.If(1, of_weight),
                               mask.If(2, like_bias)};
  GEMOPS_RETURN_IF_ERROR(
      Require((weight || !out.weight) && (bias || !out.bias),
              "a parameter whose gradient is wanted is missing"));
  return LayerNormBackwardInto(stream, grad, input, shape, mean, rstd, weight,
                               out);
}

absl::Status FusedRmsNorm(const Stream& stream, const View& input,
                          DimSpan shape, const Maybe& weight,
                          const std::optional<Scalar>& eps, const Output& out,
                          const Output& rstd) {
  GEMOPS_RETURN_IF_ERROR(StatisticsDType(stream, input, weight, {}).status());
  const double least = input.dtype() == DType::kFloat64
                           ? std::numeric_limits<double>::epsilon()
                           : std::numeric_limits<float>::epsilon();
  return RmsNormInto(stream, input, shape, {weight},
                     eps ? AsDouble(*eps) : least,
                     {.values = out, .rstd = rstd});
}

absl::Status FusedRmsNormBackward(const Stream& stream, const View& grad,
                                  const View& input, DimSpan shape,
                                  const View& rstd, const Maybe& weight,
                                  Mask mask, const Output& of_input,
                                  const Output& of_weight) {
  const GradientOutputs out = {mask.If(0, of_input), mask.If(1, of_weight)};
  GEMOPS_RETURN_IF_ERROR(
      Require(weight || !out.weight, "the weight is missing"));
  return RmsNormBackwardInto(stream, grad, input, shape, rstd, weight, out);
}

}  // namespace
}  // namespace pytorch

GEMOPS_ROWS(
    Declare<pytorch::NativeLayerNorm>(
        "native_layer_norm(input, normalized_shape, weight, bias, eps)",
        pytorch::kFacts),
    Declare<pytorch::NativeLayerNormBackward>(
        "native_layer_norm_backward(grad, input, normalized_shape, mean, rstd, "
        "weight, bias, output_mask)",
        pytorch::kFacts),
    Declare<pytorch::FusedRmsNorm>(
        "_fused_rms_norm(input, normalized_shape, weight, eps)",
        pytorch::kFacts),
    Declare<pytorch::FusedRmsNormBackward>(
        "_fused_rms_norm_backward(grad, input, normalized_shape, rstd, weight, "
        "output_mask)",
        pytorch::kFacts))

}  // namespace gemops
