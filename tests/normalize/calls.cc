#include "tests/normalize/calls.h"

#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "gemops/normalize/channel_norm.h"
#include "gemops/normalize/class_loss.h"
#include "gemops/normalize/layer_norm.h"
#include "gemops/normalize/softmax.h"
#include "tests/reference/normalize.h"

namespace gemops::test {
namespace {

constexpr std::string_view kNames[] = {"layer_norm", "rms_norm", "group_norm",
                                       "batch_norm"};

// Numbers between 0.25 and 1.75 that differ with `phase`.
Array Waves(DType dtype, DimSpan sizes, double phase) {
  const Array array(dtype, Arrange(sizes));
  array.Fill([&](int64_t i) {
    return 1 + 0.75 * std::sin(phase * static_cast<double>(i + 1));
  });
  return array;
}

DType Wide(DType dtype) { return reference::IsHalf(dtype) ? kFloat32 : dtype; }

reference::Norm ReferenceOf(NormKind kind, DimSpan sizes) {
  if (kind.name == NormKind::kBatch) return reference::Norm::Batch(sizes);
  if (kind.name == NormKind::kGroup) {
    return reference::Norm::Group(sizes, kind.groups);
  }
  return reference::Norm::Layer(sizes, 1, kind.name == NormKind::kLayer);
}

}  // namespace

Call SoftmaxOf(const Array& x, int64_t dim, bool takes_log) {
  return {takes_log ? "log_softmax" : "softmax",
          absl::StrCat("dim ", dim),
          {x},
          1,
          [=](const Stream& stream, Views in) {
            return AsTensors(
                (takes_log ? LogSoftmax : Softmax)(stream, in[0], dim, {}));
          },
          [=](const Stream& stream, Views in, Outputs out) {
            return (takes_log ? LogSoftmaxInto : SoftmaxInto)(stream, in[0],
                                                              dim, {}, out[0]);
          },
          [=](Views in, std::optional<DType>) {
            return Expectations{reference::Softmax(in[0], dim, takes_log)};
          }};
}

Call SoftmaxBackwardOf(const Array& y, int64_t dim, bool takes_log) {
  return {takes_log ? "log_softmax_backward" : "softmax_backward",
          absl::StrCat("dim ", dim),
          {y, Waves(y.dtype(), y.sizes(), 1)},
          1,
          [=](const Stream& stream, Views in) {
            return AsTensors((takes_log ? LogSoftmaxBackward : SoftmaxBackward)(
                stream, in[1], in[0], dim, {}));
          },
          [=](const Stream& stream, Views in, Outputs out) {
            return (takes_log ? LogSoftmaxBackwardInto : SoftmaxBackwardInto)(
                stream, in[1], in[0], dim, {}, out[0]);
          },
          [=](Views in, std::optional<DType>) {
            return Expectations{
                reference::SoftmaxBackward(in[1], in[0], dim, takes_log)};
          }};
}

Call ClassLossOf(const Array& scores, const Array& target, bool has_logits) {
  return {
      has_logits ? "cross_entropy" : "nll_loss",
      "",
      {scores, target},
      1,
      [=](const Stream& stream, Views in) -> Tensors {
        auto result =
            (has_logits ? CrossEntropy : NllLoss)(stream, in[0], in[1], {});
        if (!result.ok()) return result.status();
        return Moved(result->loss);
      },
      [=](const Stream& stream, Views in, Outputs out) {
        return (has_logits ? CrossEntropyInto : NllLossInto)(
            stream, in[0], in[1], {}, out[0], {});
      },
      [=](Views in, std::optional<DType>) {
        return Expectations{reference::MeanClassLoss(in[0], in[1], has_logits)};
      }};
}

Call ClassLossOf(const Array& scores, bool has_logits) {
  Dims sizes(scores.sizes().begin(), scores.sizes().end());
  sizes.erase(sizes.begin() + 1);
  const Array target(kInt64, Arrange(sizes));
  target.Fill([&](int64_t i) { return i * 7 % scores.sizes()[1]; });
  return ClassLossOf(scores, target, has_logits);
}

Call NormOf(NormKind kind, const Array& x, std::optional<DType> given) {
  const DType parameters = given.value_or(Wide(x.dtype()));
  const reference::Norm norm = ReferenceOf(kind, x.sizes());
  const Dims shape = norm.parameters.sizes;
  Call call;
  call.op = kNames[kind.name];
  call.inputs = {x, Waves(parameters, shape, 2), Waves(parameters, shape, 3)};
  call.output_count = norm.centers ? 3 : 2;
  call.allocate = [=](const Stream& stream, Views in) -> Tensors {
    const Affine affine = {in[1], in[2]};
    auto result = kind.name == NormKind::kBatch
                      ? BatchNorm(stream, in[0], affine)
                  : kind.name == NormKind::kGroup
                      ? GroupNorm(stream, in[0], kind.groups, affine)
                      : (norm.centers ? LayerNorm : RmsNorm)(
                            stream, in[0], shape, affine, kDefaultEpsilon);
    if (!result.ok()) return result.status();
    auto& [values, mean, rstd] = *result;
    return norm.centers ? Moved(values, mean, rstd) : Moved(values, rstd);
  };
  call.into = [=](const Stream& stream, Views in, Outputs out) {
    const Affine affine = {in[1], in[2]};
    const NormalizedOutputs to = {out[0], out[1], out.back()};
    return kind.name == NormKind::kBatch
               ? BatchNormInto(stream, in[0], affine, {}, kDefaultEpsilon, to)
           : kind.name == NormKind::kGroup
               ? GroupNormInto(stream, in[0], kind.groups, affine,
                               kDefaultEpsilon, to)
               : (norm.centers ? LayerNormInto : RmsNormInto)(
                     stream, in[0], shape, affine, kDefaultEpsilon, to);
  };
  call.reference = [=](Views in, std::optional<DType>) {
    return ReferenceOf(kind, in[0].sizes())
        .Forward(in[0], in[1], in[2], kDefaultEpsilon, Wide(in[0].dtype()));
  };
  return call;
}

Call NormBackwardOf(NormKind kind, const Array& x, std::optional<DType> given) {
  const DType parameters = given.value_or(Wide(x.dtype()));
  const reference::Norm norm = ReferenceOf(kind, x.sizes());
  const Dims shape = norm.parameters.sizes;
  enum { kInput, kGrad, kMean, kRstd, kWeight };
  Call call;
  call.op = absl::StrCat(kNames[kind.name], "_backward");
  call.inputs = {x, Waves(x.dtype(), x.sizes(), 1),
                 Waves(Wide(x.dtype()), norm.statistics.sizes, 4),
                 Waves(Wide(x.dtype()), norm.statistics.sizes, 5),
                 Waves(parameters, shape, 2)};
  call.output_count = 3;
  call.allocate = [=](const Stream& stream, Views in) -> Tensors {
    auto result =
        kind.name == NormKind::kBatch
            ? BatchNormBackward(stream, in[kGrad], in[kInput], in[kMean],
                                in[kRstd], in[kWeight])
        : kind.name == NormKind::kGroup
            ? GroupNormBackward(stream, in[kGrad], in[kInput], kind.groups,
                                in[kMean], in[kRstd], in[kWeight])
        : norm.centers ? LayerNormBackward(stream, in[kGrad], in[kInput], shape,
                                           in[kMean], in[kRstd], in[kWeight])
                       : RmsNormBackward(stream, in[kGrad], in[kInput], shape,
                                         in[kRstd], in[kWeight]);
    if (!result.ok()) return result.status();
    return Moved(result->input, result->weight, result->bias);
  };
  call.into = [=](const Stream& stream, Views in, Outputs out) {
    const GradientOutputs to = {out[0], out[1], out[2]};
    return kind.name == NormKind::kBatch
               ? BatchNormBackwardInto(stream, in[kGrad], in[kInput], in[kMean],
                                       in[kRstd], in[kWeight], to)
           : kind.name == NormKind::kGroup
               ? GroupNormBackwardInto(stream, in[kGrad], in[kInput],
                                       kind.groups, in[kMean], in[kRstd],
                                       in[kWeight], to)
           : norm.centers
               ? LayerNormBackwardInto(stream, in[kGrad], in[kInput], shape,
                                       in[kMean], in[kRstd], in[kWeight], to)
               : RmsNormBackwardInto(stream, in[kGrad], in[kInput], shape,
                                     in[kRstd], in[kWeight], to);
  };
  call.reference = [=](Views in, std::optional<DType>) {
    return norm.Backward(in[kGrad], in[kInput],
                         norm.centers ? std::optional(in[kMean]) : std::nullopt,
                         in[kRstd], in[kWeight]);
  };
  return call;
}

}  // namespace gemops::test
