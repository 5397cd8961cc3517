// A loss is a pointwise op, and then perhaps a reduction.

#include "gemops/loss/losses.h"

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/map/copy.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/loss_rows.h"
#include "gemops/pointwise/infer.h"
#include "gemops/pointwise/map.h"
#include "gemops/reduce/mean.h"
#include "gemops/reduce/sum.h"

namespace gemops {

// In losses-inl.h.
extern const pointwise::Functor kHuberErrorFunctor;
extern const pointwise::Functor kHuberErrorSlopeFunctor;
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

// `arguments` are the input, the target and any parameter.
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
  return Named(name,
               Total(stream, each, pointwise::ResultType(arguments.first(2)),
                     reduction, out));
}

template <class... Width>
absl::Status Backward(const pointwise::Functor& functor, const Stream& stream,
                      const Operand& grad, const Operand& input,
                      const Operand& target, LossReduction reduction,
                      const Output& out, const Width&... width) {
  const std::string_view name = functor.kernel.name;
  GEMOPS_RETURN_IF_ERROR(Named(name, CheckReduction(reduction)));
  const bool divides =
      reduction == LossReduction::kMean && input.view() != nullptr;
  const double scale =
      divides ? 1 / static_cast<double>(input.view()->numel()) : 1;
  return pointwise::Map(name, functor, stream,
                        {input, target, grad, scale, width...}, out);
}

}  // namespace

absl::Status MseLossInto(const Stream& stream, const Operand& input,
                         const Operand& target, LossReduction reduction,
                         const Output& out) {
  GEMOPS_OFFER(stream, "mse_loss", input, target,
               static_cast<int64_t>(reduction), out);
  return Forward(kSquaredErrorFunctor, stream, {input, target}, reduction, out);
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
  return Forward(kHuberErrorFunctor, stream, {input, target, delta}, reduction,
                 out);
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
  return Forward(kSmoothErrorFunctor, stream, {input, target, beta}, reduction,
                 out);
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

constexpr OpFacts kFacts = {Family::kLoss, kFloatDTypes};

GEMOPS_ROWS(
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
