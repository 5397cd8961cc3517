// A loss is a pointwise op, and then perhaps a reduction.

#include "gemops/loss/losses.h"

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/map/copy.h"
#include "gemops/loss/total_error.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/loss_rows.h"
#include "gemops/pointwise/map.h"
#include "gemops/reduce/mean.h"
#include "gemops/reduce/sum.h"

namespace gemops {

// In losses-inl.h.
extern const pointwise::Functor kBinaryEntropyFunctor;
extern const pointwise::Functor kBinaryEntropySlopeFunctor;
extern const pointwise::Functor kHuberErrorFunctor;
extern const pointwise::Functor kHuberErrorSlopeFunctor;
extern const pointwise::Functor kLogitEntropyFunctor;
extern const pointwise::Functor kSmoothErrorFunctor;
extern const pointwise::Functor kSmoothErrorSlopeFunctor;
extern const pointwise::Functor kSquaredErrorFunctor;
extern const pointwise::Functor kSquaredErrorSlopeFunctor;

namespace {

absl::Status CheckWidth(std::string_view name, const Scalar& width,
                        bool may_be_zero) {
  const double value = AsDouble(width);
  if (value > 0 || (value == 0 && may_be_zero)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(name, " may not be ", value));
}

absl::Status Total(const Stream& stream, const View& each, DType dtype,
                   LossReduction reduction, const Output& output) {
  GEMOPS_DECLARE_OR_RETURN(
      out, ResolveOutput("out", output, {dtype, {}, {}}, stream));
  GEMOPS_RETURN_IF_ERROR(CheckSameDType("out", dtype, out));
  if (reduction == LossReduction::kMean) {
    return MeanInto(stream, each, {}, false, dtype, out);
  }
  if (dtype == each.dtype()) {
    return SumInto(stream, each, {}, false, dtype, out);
  }
  GEMOPS_DECLARE_OR_RETURN(total, Sum(stream, each));
  return LaunchCopy(stream, total, out);
}

// `arguments` are the input and the target, and then the rest of the functor's.
absl::Status Forward(pointwise::Functor functor, const Stream& stream,
                     absl::Span<const Operand> arguments,
                     LossReduction reduction, const Output& out) {
  const std::string_view name = functor.kernel.name;
  GEMOPS_RETURN_IF_ERROR(Named(name, CheckReduction(reduction)));
  if (reduction == LossReduction::kNone) {
    return pointwise::Map(name, functor, stream, arguments, out);
  }
  functor.rules.widens_halves = true;
  GEMOPS_DECLARE_OR_RETURN(
      each, internal::IntoNew(stream, [&](const Output& wide) {
        return pointwise::Map(name, functor, stream, arguments, wide);
      }));
  return Named(name, Total(stream, each, ResultType(arguments.first(2)),
                           reduction, out));
}

// As Forward(), for a functor whose values follow `curve`.
absl::Status Regress(const pointwise::Functor& functor,
                     const loss::ErrorCurve& curve, const Stream& stream,
                     absl::Span<const Operand> arguments,
                     LossReduction reduction, const Output& out) {
  if ((reduction != LossReduction::kMean && reduction != LossReduction::kSum) ||
      !loss::SuitsTotalError(stream, arguments[0], arguments[1], curve)) {
    return Forward(functor, stream, arguments, reduction, out);
  }
  return Named(
      functor.kernel.name,
      loss::TotalErrorInto(stream, *arguments[0].view(), *arguments[1].view(),
                           curve, reduction, out));
}

// The factor by which a reduction scales each element's gradient.
double ScaleOf(LossReduction reduction, const Operand& input) {
  return reduction == LossReduction::kMean && input.view() != nullptr
             ? 1 / static_cast<double>(input.view()->numel())
             : 1;
}

template <class... Width>
absl::Status Backward(const pointwise::Functor& functor, const Stream& stream,
                      const Operand& grad, const Operand& input,
                      const Operand& target, LossReduction reduction,
                      const Output& out, const Width&... width) {
  const std::string_view name = functor.kernel.name;
  GEMOPS_RETURN_IF_ERROR(Named(name, CheckReduction(reduction)));
  return pointwise::Map(
      name, functor, stream,
      {input, target, grad, ScaleOf(reduction, input), width...}, out);
}

Operand OrOne(const std::optional<View>& weight) {
  return weight ? Operand(*weight) : Operand(1);
}

// Refuses a `target` unlike `input`, and `factors` that would change the
// result's sizes or its dtype.
absl::Status CheckBinary(const Stream& stream, const View& input,
                         const View& target,
                         absl::Span<const Operand> factors) {
  GEMOPS_RETURN_IF_ERROR(CheckView("input", input, stream.device()));
  GEMOPS_RETURN_IF_ERROR(CheckView("target", target, stream.device()));
  if (!IsFloating(input.dtype())) return NotImplementedFor(input.dtype());
  const auto mismatch = [&](std::string_view name, const View& view) {
    return absl::InvalidArgumentError(absl::StrCat(
        name, " is ", view.dtype(), DimsToString(view.sizes()),
        ", but input is ", input.dtype(), DimsToString(input.sizes())));
  };
  if (target.dtype() != input.dtype() || target.sizes() != input.sizes()) {
    return mismatch("target", target);
  }
  for (const Operand& factor : factors) {
    const View* const view = factor.view();
    if (view != nullptr &&
        (view->dtype() != input.dtype() || !view->Expand(input.sizes()).ok())) {
      return mismatch("a weight or grad", *view);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status MseLossInto(const Stream& stream, const Operand& input,
                         const Operand& target, LossReduction reduction,
                         const Output& out) {
  GEMOPS_OFFER(stream, "mse_loss", input, target,
               static_cast<int64_t>(reduction), out);
  return Regress(kSquaredErrorFunctor, {}, stream, {input, target}, reduction,
                 out);
}

absl::StatusOr<Tensor> MseLoss(const Stream& stream, const Operand& input,
                               const Operand& target, LossReduction reduction) {
  return Allocating(MseLossInto, stream, input, target, reduction);
}

absl::Status MseLossBackwardInto(const Stream& stream, const Operand& grad,
                                 const Operand& input, const Operand& target,
                                 LossReduction reduction, const Output& out) {
  GEMOPS_OFFER(stream, "mse_loss_backward", grad, input, target,
               static_cast<int64_t>(reduction), out);
  return Backward(kSquaredErrorSlopeFunctor, stream, grad, input, target,
                  reduction, out);
}

absl::StatusOr<Tensor> MseLossBackward(const Stream& stream,
                                       const Operand& grad,
                                       const Operand& input,
                                       const Operand& target,
                                       LossReduction reduction) {
  return Allocating(MseLossBackwardInto, stream, grad, input, target,
                    reduction);
}

absl::Status HuberLossInto(const Stream& stream, const Operand& input,
                           const Operand& target, LossReduction reduction,
                           const Scalar& delta, const Output& out) {
  GEMOPS_OFFER(stream, "huber_loss", input, target,
               static_cast<int64_t>(reduction), delta, out);
  GEMOPS_RETURN_IF_ERROR(
      Named("huber_loss", CheckWidth("delta", delta, /*may_be_zero=*/false)));
  return Regress(kHuberErrorFunctor, {AsDouble(delta), 0.5, AsDouble(delta)},
                 stream, {input, target, delta}, reduction, out);
}

absl::StatusOr<Tensor> HuberLoss(const Stream& stream, const Operand& input,
                                 const Operand& target, LossReduction reduction,
                                 const Scalar& delta) {
  return Allocating(HuberLossInto, stream, input, target, reduction, delta);
}

absl::Status HuberLossBackwardInto(const Stream& stream, const Operand& grad,
                                   const Operand& input, const Operand& target,
                                   LossReduction reduction, const Scalar& delta,
                                   const Output& out) {
  GEMOPS_OFFER(stream, "huber_loss_backward", grad, input, target,
               static_cast<int64_t>(reduction), delta, out);
  return Backward(kHuberErrorSlopeFunctor, stream, grad, input, target,
                  reduction, out, delta);
}

absl::StatusOr<Tensor> HuberLossBackward(
    const Stream& stream, const Operand& grad, const Operand& input,
    const Operand& target, LossReduction reduction, const Scalar& delta) {
  return Allocating(HuberLossBackwardInto, stream, grad, input, target,
                    reduction, delta);
}

absl::Status SmoothL1LossInto(const Stream& stream, const Operand& input,
                              const Operand& target, LossReduction reduction,
                              const Scalar& beta, const Output& out) {
  GEMOPS_OFFER(stream, "smooth_l1_loss", input, target,
               static_cast<int64_t>(reduction), beta, out);
  GEMOPS_RETURN_IF_ERROR(
      Named("smooth_l1_loss", CheckWidth("beta", beta, /*may_be_zero=*/true)));
  const double knee = AsDouble(beta);
  return Regress(kSmoothErrorFunctor, {knee, knee == 0 ? 1 : 0.5 / knee, 1},
                 stream, {input, target, beta}, reduction, out);
}

absl::StatusOr<Tensor> SmoothL1Loss(const Stream& stream, const Operand& input,
                                    const Operand& target,
                                    LossReduction reduction,
                                    const Scalar& beta) {
  return Allocating(SmoothL1LossInto, stream, input, target, reduction, beta);
}

absl::Status SmoothL1LossBackwardInto(const Stream& stream, const Operand& grad,
                                      const Operand& input,
                                      const Operand& target,
                                      LossReduction reduction,
                                      const Scalar& beta, const Output& out) {
  GEMOPS_OFFER(stream, "smooth_l1_loss_backward", grad, input, target,
               static_cast<int64_t>(reduction), beta, out);
  return Backward(kSmoothErrorSlopeFunctor, stream, grad, input, target,
                  reduction, out, beta);
}

absl::StatusOr<Tensor> SmoothL1LossBackward(
    const Stream& stream, const Operand& grad, const Operand& input,
    const Operand& target, LossReduction reduction, const Scalar& beta) {
  return Allocating(SmoothL1LossBackwardInto, stream, grad, input, target,
                    reduction, beta);
}

absl::Status BinaryCrossEntropyInto(const Stream& stream, const View& input,
                                    const View& target,
                                    const std::optional<View>& weight,
                                    LossReduction reduction,
                                    const Output& out) {
  const std::string_view name = "binary_cross_entropy";
  GEMOPS_OFFER(stream, name, input, target, weight,
               static_cast<int64_t>(reduction), out);
  GEMOPS_RETURN_IF_ERROR(
      Named(name, CheckBinary(stream, input, target, {OrOne(weight)})));
  return Forward(kBinaryEntropyFunctor, stream, {input, target, OrOne(weight)},
                 reduction, out);
}

absl::StatusOr<Tensor> BinaryCrossEntropy(const Stream& stream,
                                          const View& input, const View& target,
                                          const std::optional<View>& weight,
                                          LossReduction reduction) {
  return Allocating(BinaryCrossEntropyInto, stream, input, target, weight,
                    reduction);
}

absl::Status BinaryCrossEntropyBackwardInto(const Stream& stream,
                                            const View& grad, const View& input,
                                            const View& target,
                                            const std::optional<View>& weight,
                                            LossReduction reduction,
                                            const Output& out) {
  const std::string_view name = "binary_cross_entropy_backward";
  GEMOPS_OFFER(stream, name, grad, input, target, weight,
               static_cast<int64_t>(reduction), out);
  GEMOPS_RETURN_IF_ERROR(Named(name, CheckReduction(reduction)));
  GEMOPS_RETURN_IF_ERROR(
      Named(name, CheckBinary(stream, input, target, {grad, OrOne(weight)})));
  return pointwise::Map(
      name, kBinaryEntropySlopeFunctor, stream,
      {input, target, grad, OrOne(weight), ScaleOf(reduction, input)}, out);
}

absl::Status BinaryCrossEntropyWithLogitsInto(
    const Stream& stream, const View& input, const View& target,
    const std::optional<View>& weight, const std::optional<View>& pos_weight,
    LossReduction reduction, const Output& out) {
  const std::string_view name = "binary_cross_entropy_with_logits";
  GEMOPS_OFFER(stream, name, input, target, weight, pos_weight,
               static_cast<int64_t>(reduction), out);
  GEMOPS_RETURN_IF_ERROR(Named(
      name,
      CheckBinary(stream, input, target, {OrOne(weight), OrOne(pos_weight)})));
  return Forward(kLogitEntropyFunctor, stream,
                 {target, input, OrOne(weight), OrOne(pos_weight)}, reduction,
                 out);
}

absl::StatusOr<Tensor> BinaryCrossEntropyWithLogits(
    const Stream& stream, const View& input, const View& target,
    const std::optional<View>& weight, const std::optional<View>& pos_weight,
    LossReduction reduction) {
  return Allocating(BinaryCrossEntropyWithLogitsInto, stream, input, target,
                    weight, pos_weight, reduction);
}

constexpr OpFacts kFacts = {Family::kLoss, kFloatDTypes};

GEMOPS_ROWS(
    Declare<BinaryCrossEntropyInto>(
        "binary_cross_entropy(input, target, weight, reduction)", kFacts),
    Declare<BinaryCrossEntropyBackwardInto>(
        "binary_cross_entropy_backward(grad, input, target, weight, reduction)",
        kFacts),
    Declare<BinaryCrossEntropyWithLogitsInto>(
        "binary_cross_entropy_with_logits(input, target, weight, pos_weight, "
        "reduction)",
        kFacts),
    Declare<MseLossInto>("mse_loss(input, target, reduction)", kFacts),
    Declare<MseLossBackwardInto>(
        "mse_loss_backward(grad, input, target, reduction)", kFacts),
    Declare<HuberLossInto>("huber_loss(input, target, reduction, delta)",
                           kFacts),
    Declare<HuberLossBackwardInto>(
        "huber_loss_backward(grad, input, target, reduction, delta)", kFacts),
    Declare<SmoothL1LossInto>("smooth_l1_loss(input, target, reduction, beta)",
                              kFacts),
    Declare<SmoothL1LossBackwardInto>(
        "smooth_l1_loss_backward(grad, input, target, reduction, beta)",
        kFacts))

}  // namespace gemops
