// Group norm and batch norm, as PyTorch's kernels have them.

#include <cstdint>
#include <optional>

#include "gemops/normalize/channel_norm.h"
#include "gemops/normalize/pytorch.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/dim_order.h"

namespace gemops {
namespace pytorch {
namespace {

using Updated = std::optional<MutableView>;

// Asks `out` for a result of `spec`.
struct Respecified {
  absl::StatusOr<MutableView> operator()(const TensorSpec&) const {
    return out.Resolve(spec);
  }

  const Output& out;
  TensorSpec spec;
};

absl::Status WriteNothing(const Output& out, DType dtype) {
  return out.Resolve({dtype, {0}, {1}}).status();
}

// The dtype of a group norm's parameters, and of its statistics.
absl::StatusOr<DType> CheckGroups(const Stream& stream, const View& input,
                                  std::initializer_list<const View*> parameters,
                                  int64_t samples, int64_t channels,
                                  int64_t plane) {
  int64_t count = 0;
  GEMOPS_RETURN_IF_ERROR(
      Require(input.rank() >= 2 && input.sizes()[0] == samples &&
                  input.sizes()[1] == channels &&
                  !__builtin_mul_overflow(samples, channels, &count) &&
                  !__builtin_mul_overflow(count, plane, &count) &&
                  count == input.numel(),
              "N, C and HxW are not the input's"));
  GEMOPS_DECLARE_OR_RETURN(dtype, SharedDType(input, parameters));
  GEMOPS_RETURN_IF_ERROR(Require(
      !IsGpu(stream) || (dtype == input.dtype() && input.is_row_major()),
      "on a GPU, the input is row-major and has the parameters' dtype"));
  return dtype;
}

TensorSpec GroupResult(const Stream& stream, const View& input) {
  return IsGpu(stream) ? RowMajorSpec(input.dtype(), input.sizes())
                       : SpecSuggestedBy(input, input.sizes());
}

absl::Status NativeGroupNorm(const Stream& stream, const View& input,
                             const Maybe& weight, const Maybe& bias,
                             int64_t samples, int64_t channels, int64_t plane,
                             int64_t groups, const Scalar& eps,
                             const Output& out, const Output& mean,
                             const Output& rstd) {
  GEMOPS_DECLARE_OR_RETURN(
      dtype, CheckGroups(stream, input, {Given(weight), Given(bias)}, samples,
                         channels, plane));
  return GroupNormInto(stream, input, groups, {weight, bias}, AsDouble(eps),
                       {Respecified{out, GroupResult(stream, input)},
                        Retyped{mean, dtype}, Retyped{rstd, dtype}});
}

absl::Status NativeGroupNormBackward(
    const Stream& stream, const View& grad, const View& input, const View& mean,
    const View& rstd, const Maybe& weight, int64_t samples, int64_t channels,
    int64_t plane, int64_t groups, Mask mask, const Output& of_input,
    const Output& of_weight, const Output& of_bias) {
  GEMOPS_DECLARE_OR_RETURN(
      dtype, CheckGroups(stream, input, {&mean, &rstd, Given(weight)}, samples,
                         channels, plane));
  return GroupNormBackwardInto(
      stream, grad, input, groups, mean, rstd, weight,
      {mask.If(0, Respecified{of_input, GroupResult(stream, input)}),
       mask.If(1, Retyped{of_weight, dtype}),
       mask.If(2, Retyped{of_bias, dtype})});
}

// In inference, `saves` says whether the statistics are written all the same.
absl::Status RunBatchNorm(const Stream& stream, const View& input,
                          const Affine& affine,
                          const RunningStatistics& running, bool training,
                          double epsilon, bool saves, DType dtype,
                          const Output& out, const Output& mean,
                          const Output& rstd) {
  GEMOPS_RETURN_IF_ERROR(
      Require(running.mean.has_value() == running.variance.has_value() &&
                  (training || running.mean),
              "a running statistic is missing"));
  GEMOPS_RETURN_IF_ERROR(Require(input.numel() > 0, "the input is empty"));
  const Retyped own_mean = {mean, dtype};
  const Retyped own_rstd = {rstd, dtype};
  const NormalizedOutputs all = {out, own_mean, own_rstd};
  if (training) {
    return BatchNormInto(stream, input, affine, running, epsilon, all);
  }
  if (!saves) {
    GEMOPS_RETURN_IF_ERROR(WriteNothing(mean, dtype));
    GEMOPS_RETURN_IF_ERROR(WriteNothing(rstd, dtype));
  }
  return FrozenBatchNormInto(stream, input, *running.mean, *running.variance,
                             affine, epsilon,
                             saves ? all : NormalizedOutputs{out});
}

absl::Status NativeBatchNorm(const Stream& stream, const View& input,
                             const Maybe& weight, const Maybe& bias,
                             const Updated& running_mean,
                             const Updated& running_var, bool training,
                             const Scalar& momentum, const Scalar& eps,
                             const Output& out, const Output& mean,
                             const Output& rstd) {
  GEMOPS_RETURN_IF_ERROR(input.Validate());
  GEMOPS_DECLARE_OR_RETURN(
      dtype, SharedDType(input, {Given(weight), Given(bias),
                                 Given(running_mean), Given(running_var)}));
  const bool is_gpu = IsGpu(stream);
  const Respecified result = {
      out, is_gpu                 ? SpecLike(input)
           : input.is_row_major() ? RowMajorSpec(input.dtype(), input.sizes())
                                  : SpecSuggestedBy(input, input.sizes())};
  return RunBatchNorm(stream, input, {weight, bias},
                      {running_mean, running_var, AsDouble(momentum)}, training,
                      AsDouble(eps),
                      /*saves=*/is_gpu, is_gpu ? Widened(input.dtype()) : dtype,
                      result, mean, rstd);
}

absl::Status BatchNormUpdateStats(const Stream& stream, const View& input,
                                  const Updated& running_mean,
                                  const Updated& running_var,
                                  const Scalar& momentum, const Output& mean,
                                  const Output& variance) {
  GEMOPS_RETURN_IF_ERROR(
      Require(running_mean.has_value() == running_var.has_value(),
              "a running statistic is missing"));
  GEMOPS_DECLARE_OR_RETURN(
      shared, SharedDType(input, {Given(running_mean), Given(running_var)}));
  const DType dtype = IsGpu(stream) ? Widened(input.dtype()) : shared;
  return BatchStatisticsInto(stream, input,
                             {running_mean, running_var, AsDouble(momentum)},
                             Retyped{mean, dtype}, Retyped{variance, dtype});
}

// Whether PyTorch's GPU kernels for channels that lie innermost take a view.
bool HasInnerChannels(const View& view) {
  if (view.is_row_major()) return view.rank() >= 2 && view.strides()[1] == 1;
  return (view.rank() == 4 && IsDenseIn(view, {1, 3, 2, 0})) ||
         (view.rank() == 5 && IsDenseIn(view, {1, 4, 3, 2, 0}));
}

TensorSpec BatchGradient(const Stream& stream, const View& grad,
                         const View& input, bool train) {
  if (!IsGpu(stream)) return SpecSuggestedBy(input, input.sizes());
  if (!train || !HasInnerChannels(input)) {
    return RowMajorSpec(input.dtype(), input.sizes());
  }
  return HasInnerChannels(grad) ? SpecLike(input)
                                : SpecSuggestedBy(input, input.sizes());
}

absl::Status NativeBatchNormBackward(
    const Stream& stream, const View& grad, const View& input,
    const Maybe& weight, const Maybe& running_mean, const Maybe& running_var,
    const Maybe& mean, const Maybe& rstd, bool train, const Scalar& eps,
    Mask mask, const Output& of_input, const Output& of_weight,
    const Output& of_bias) {
  const Maybe& middle = train ? mean : running_mean;
  const Maybe& deviation = train ? rstd : running_var;
  GEMOPS_RETURN_IF_ERROR(
      Require(middle && deviation, "a statistic is missing"));
  const DType dtype = weight ? weight->dtype() : middle->dtype();
  const Retyped like_weight = {of_weight, dtype};
  const Retyped like_bias = {of_bias, dtype};
  GEMOPS_RETURN_IF_ERROR(input.Validate());
  GEMOPS_RETURN_IF_ERROR(grad.Validate());
  const Respecified laid_out = {of_input,
                                BatchGradient(stream, grad, input, train)};
  const GradientOutputs out = {mask.If(0, laid_out), mask.If(1, like_weight),
                               mask.If(2, like_bias)};
  return train ? BatchNormBackwardInto(stream, grad, input, *mean, *rstd,
                                       weight, out)
               : FrozenBatchNormBackwardInto(stream, grad, input, *running_mean,
                                             *running_var, weight,
                                             AsDouble(eps), out);
}

// cuDNN needs no reserve for a plain batch norm, so either's backward op can
// follow the other's forward.
absl::Status CudnnBatchNorm(const Stream& stream, const View& input,
                            const View& weight, const Maybe& bias,
                            const Updated& running_mean,
                            const Updated& running_var, bool training,
                            const Scalar& factor, const Scalar& epsilon,
                            const Output& out, const Output& mean,
                            const Output& rstd, const Output& reserve) {
  GEMOPS_DECLARE_OR_RETURN(
      dtype, SharedDType(input, {&weight, Given(bias), Given(running_mean),
                                 Given(running_var)}));
  GEMOPS_RETURN_IF_ERROR(Require(bias && dtype == Widened(input.dtype()),
                                 "cuDNN takes a wide weight and bias"));
  GEMOPS_RETURN_IF_ERROR(WriteNothing(reserve, DType::kUInt8));
  return RunBatchNorm(stream, input, {weight, bias},
                      {running_mean, running_var, AsDouble(factor)}, training,
                      AsDouble(epsilon), /*saves=*/false, dtype, out, mean,
                      rstd);
}

absl::Status CudnnBatchNormBackward(
    const Stream& stream, const View& input, const View& grad,
    const View& weight, const Maybe&, const Maybe&, const Maybe& mean,
    const Maybe& rstd, const Scalar&, const View&, const Output& of_input,
    const Output& of_weight, const Output& of_bias) {
  GEMOPS_RETURN_IF_ERROR(Require(mean && rstd, "a statistic is missing"));
  return BatchNormBackwardInto(stream, grad, input, *mean, *rstd, weight,
                               {of_input, of_weight, of_bias});
}

}  // namespace
}  // namespace pytorch

GEMOPS_ROWS(
    Declare<pytorch::NativeGroupNorm>(
        "native_group_norm(input, weight, bias, N, C, HxW, group, eps)",
        pytorch::kFacts),
    Declare<pytorch::NativeGroupNormBackward>(
        "native_group_norm_backward(grad, input, mean, rstd, weight, N, C, "
        "HxW, group, output_mask)",
        pytorch::kFacts),
    Declare<pytorch::NativeBatchNorm>(
        "native_batch_norm(input, weight, bias, running_mean, running_var, "
        "training, momentum, eps)",
        pytorch::kFacts),
    Declare<pytorch::BatchNormUpdateStats>(
        "batch_norm_update_stats(input, running_mean, running_var, momentum)",
        pytorch::kFacts),
    Declare<pytorch::NativeBatchNormBackward>(
        "native_batch_norm_backward(grad, input, weight, running_mean, "
        "running_var, save_mean, save_invstd, train, eps, output_mask)",
        pytorch::kFacts),
    Declare<pytorch::CudnnBatchNorm>(
        "cudnn_batch_norm(input, weight, bias, running_mean, running_var, "
        "training, exponential_average_factor, epsilon)",
        pytorch::kFacts),
    Declare<pytorch::CudnnBatchNormBackward>(
        "cudnn_batch_norm_backward(input, grad, weight, running_mean, "
        "running_var, save_mean, save_var, epsilon, reserve)",
        pytorch::kFacts))

}  // namespace gemops
