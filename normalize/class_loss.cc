#include "gemops/normalize/class_loss.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gemops/engines/row/job.h"
#include "gemops/normalize/pytorch.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/cpu/tiler.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/loss_rows.h"

namespace gemops {
namespace lanes {
namespace {
#include "gemops/normalize/class_loss-inl.h"
}  // namespace
}  // namespace lanes

GEMOPS_ROW_OP_GROUP(ClassLossPrograms);

namespace {

using row::Array;
using row::Fit;

// The most losses that one task group adds up.
constexpr int64_t kRun = 2048;

int ClassDim(const View& input) { return input.rank() > 1 ? 1 : 0; }

absl::Status Accept(Job& job, const View& input, const View& target,
                    const ClassLossOptions& options) {
  GEMOPS_RETURN_IF_ERROR(CheckReduction(options.reduction));
  GEMOPS_RETURN_IF_ERROR(job.AcceptFloats("input", input));
  if (input.rank() == 0) {
    return absl::InvalidArgumentError("input has no dim of classes");
  }
  Dims sizes(input.sizes().begin(), input.sizes().end());
  const int64_t classes = sizes[ClassDim(input)];
  sizes.erase(sizes.begin() + ClassDim(input));
  GEMOPS_RETURN_IF_ERROR(
      job.Accept("target", target, sizes, {DType::kInt64, DType::kUInt8}));
  return job.Accept("weight", options.weight, {classes}, {input.dtype()});
}

absl::StatusOr<lanes::Targets> ReadTargets(Job& job, const View& input,
                                           const View& target,
                                           const ClassLossOptions& options) {
  const int64_t classes = input.sizes()[ClassDim(input)];
  const int64_t count = target.numel();
  const lanes::Targets targets = {
      job.Read(target, DType::kInt64),
      job.Read(options.weight),
      count,
      classes,
      count == 0 || target.rank() == 0 ? 1 : count / target.sizes()[0],
      options.ignore_index};
  if (!job.ok() || !job.on_cpu()) return targets;
  const absl::Span all(reinterpret_cast<const int64_t*>(targets.targets.data),
                       count);
  const auto is_bad = [classes, ignored = options.ignore_index](int64_t each) {
    return (each < 0 || each >= classes) && each != ignored;
  };
  constexpr double kCheckingBytes = 32;
  std::atomic<bool> has_bad = false;
  cpu::ParallelForBytes(
      job.stream().executor(), count,
      kCheckingBytes * static_cast<double>(count),
      [&](int64_t begin, int64_t end) {
        if (std::ranges::any_of(all.subspan(begin, end - begin), is_bad)) {
          has_bad = true;
        }
      });
  if (!has_bad) return targets;
  return absl::OutOfRangeError(
      absl::StrCat("target ", *std::ranges::find_if(all, is_bad),
                   " is out of range for ", classes, " classes"));
}

DimSpan LossSizes(const View& target, const ClassLossOptions& options) {
  return options.reduction == LossReduction::kNone ? target.sizes() : DimSpan();
}

absl::Status Forward(const Stream& stream, const View& input, bool has_logits,
                     const View& target, const ClassLossOptions& options,
                     const Output& loss,
                     const std::optional<Output>& total_weight) {
  Job job(stream);
  GEMOPS_RETURN_IF_ERROR(Accept(job, input, target, options));
  const DType dtype = input.dtype();
  const DimSpan sizes = LossSizes(target, options);
  const lanes::Conclusion to = {
      job.Write("loss", loss, RowMajorSpec(dtype, sizes), Fit::kSameDType),
      job.Write("total_weight", total_weight, {dtype, {}, {}}, Fit::kSameDType),
      options.reduction == LossReduction::kMean};

  GEMOPS_DECLARE_OR_RETURN(targets, ReadTargets(job, input, target, options));
  lanes::SumLosses sum = {targets, job.Read(input), {}, kRun, to};
  if (has_logits) {
    sum.exponents = {job.Allocate(Widened(dtype), targets.count),
                     job.Allocate(Widened(dtype), targets.count)};
    job.Reduce<lanes::MergeExponents>(
        sum.exponents,
        {.dtype = dtype,
         .outer = targets.count / targets.inner,
         .length = targets.classes,
         .inner = targets.inner,
         .inputs = {{input.numel() > 0 ? sum.scores.data : nullptr,
                     targets.classes * targets.inner}}},
        {.statistics = targets.count});
  }
  if (!sizes.empty()) {
    sum.run = 1;
    sum.to.weight = {};
    job.Run(sum, row::TaskGroups{targets.count});
    job.Fill(to.weight, 1, 0);
  } else if (targets.count <= kRun) {
    job.Run(sum, row::TaskGroups{1, targets.count});
  } else {
    const int64_t runs = (targets.count - 1) / kRun + 1;
    sum.to = {job.Allocate(DType::kFloat64, runs),
              job.Allocate(DType::kFloat64, runs)};
    job.Run(sum, row::TaskGroups{runs, kRun});
    job.Run(lanes::MergeLosses{sum.to, runs, to}, row::TaskGroups{1, runs});
  }
  return job.Finish();
}

absl::Status Backward(const Stream& stream, const View& grad, const View& input,
                      const View& target, const View& total_weight,
                      const ClassLossOptions& options, const Output& out) {
  Job job(stream);
  GEMOPS_RETURN_IF_ERROR(Accept(job, input, target, options));
  const DType dtype = input.dtype();
  const DimSpan sizes = LossSizes(target, options);
  GEMOPS_RETURN_IF_ERROR(job.Accept("grad", grad, sizes, {dtype}));
  GEMOPS_RETURN_IF_ERROR(job.Accept("total_weight", total_weight, {}, {dtype}));

  const Array gradient = job.Write(
      "out", out, RowMajorSpec(dtype, input.sizes()), Fit::kSameDType);
  GEMOPS_DECLARE_OR_RETURN(targets, ReadTargets(job, input, target, options));
  const lanes::PlaceGradient place = {targets, job.Read(grad), sizes.empty(),
                                      options.reduction == LossReduction::kMean
                                          ? job.Read(total_weight)
                                          : Array(),
                                      gradient};
  job.Fill(gradient, input.numel(), 0);
  job.Run(place, row::TaskGroups{targets.count});
  return job.Finish();
}

template <class Into>
absl::StatusOr<ClassLoss> AllocatingLoss(Into into, const Stream& stream,
                                         const View& input, const View& target,
                                         const ClassLossOptions& options) {
  GEMOPS_DECLARE_OR_RETURN(
      pair, internal::IntoNewPair(
                stream, [&](const Output& loss, const Output& weight) {
                  return into(stream, input, target, options, loss, weight);
                }));
  return ClassLoss{std::move(pair.first), std::move(pair.second)};
}

// The rows are for images, or else for inputs of rank 1 or 2.
bool AreImages(const View& input, const View& target) {
  return input.rank() == 4 && target.dtype() == DType::kInt64;
}

}  // namespace

// NOLINTNEXTLINE(misc-use-anonymous-namespace): OfferAs() would not find it.
static ClassLossOptions InPass(Pass& pass, const ClassLossOptions& options) {
  return {InPass(pass, options.weight), options.reduction,
          options.ignore_index};
}

absl::Status NllLossInto(const Stream& stream, const View& input,
                         const View& target, const ClassLossOptions& options,
                         const Output& loss,
                         const std::optional<Output>& total_weight) {
  GEMOPS_OFFER_AS(
      stream,
      GEMOPS_ROW_CALL(
          AreImages(input, target) ? "nll_loss2d_forward" : "nll_loss_forward",
          input, target, options.weight,
          static_cast<int64_t>(options.reduction), options.ignore_index, loss,
          total_weight)
          .If(input.rank() <= 2 || AreImages(input, target)),
      NllLossInto, input, target, options, loss, total_weight);
  return Named("nll_loss", Forward(stream, input, /*has_logits=*/false, target,
                                   options, loss, total_weight));
}

absl::StatusOr<ClassLoss> NllLoss(const Stream& stream, const View& input,
                                  const View& target,
                                  const ClassLossOptions& options) {
  return AllocatingLoss(NllLossInto, stream, input, target, options);
}

absl::Status CrossEntropyInto(const Stream& stream, const View& input,
                              const View& target,
                              const ClassLossOptions& options,
                              const Output& loss,
                              const std::optional<Output>& total_weight) {
  GEMOPS_OFFER_AS(
      stream,
      GEMOPS_ROW_CALL("cross_entropy", input, target, options.weight,
                      static_cast<int64_t>(options.reduction),
                      options.ignore_index, loss)
          .If(!total_weight),
      CrossEntropyInto, input, target, options, loss, total_weight);
  return Named("cross_entropy", Forward(stream, input, /*has_logits=*/true,
                                        target, options, loss, total_weight));
}

absl::StatusOr<ClassLoss> CrossEntropy(const Stream& stream, const View& input,
                                       const View& target,
                                       const ClassLossOptions& options) {
  return AllocatingLoss(CrossEntropyInto, stream, input, target, options);
}

absl::Status NllLossBackwardInto(const Stream& stream, const View& grad,
                                 const View& input, const View& target,
                                 const View& total_weight,
                                 const ClassLossOptions& options,
                                 const Output& out) {
  GEMOPS_OFFER_AS(
      stream,
      GEMOPS_ROW_CALL(AreImages(input, target) ? "nll_loss2d_backward"
                                               : "nll_loss_backward",
                      grad, input, target, options.weight,
                      static_cast<int64_t>(options.reduction),
                      options.ignore_index, total_weight, out)
          .If(input.rank() <= 2 || AreImages(input, target)),
      NllLossBackwardInto, grad, input, target, total_weight, options, out);
  return Named("nll_loss_backward", Backward(stream, grad, input, target,
                                             total_weight, options, out));
}

absl::StatusOr<Tensor> NllLossBackward(const Stream& stream, const View& grad,
                                       const View& input, const View& target,
                                       const View& total_weight,
                                       const ClassLossOptions& options) {
  return Allocating(NllLossBackwardInto, stream, grad, input, target,
                    total_weight, options);
}

namespace pytorch {
namespace {

// PyTorch has one kernel for images, and one for all of lower rank. That also
// takes one sample's target as a vector.
template <bool kImages>
absl::StatusOr<View> TargetOf(const View& input, const View& target) {
  GEMOPS_RETURN_IF_ERROR(
      Require(kImages ? input.rank() == 4 && target.dtype() == DType::kInt64
                      : input.rank() <= 2,
              "the input's rank or the target's dtype is for another kernel"));
  return input.rank() == 1 && target.rank() == 1 ? target.Reshape({}) : target;
}

template <bool kImages>
absl::Status NllLossForward(const Stream& stream, const View& input,
                            const View& target, const Maybe& weight,
                            LossReduction reduction, int64_t ignore_index,
                            const Output& loss, const Output& total_weight) {
  GEMOPS_DECLARE_OR_RETURN(classes, TargetOf<kImages>(input, target));
  return NllLossInto(stream, input, classes, {weight, reduction, ignore_index},
                     loss, total_weight);
}

template <bool kImages>
absl::Status NllLossBackward(const Stream& stream, const View& grad,
                             const View& input, const View& target,
                             const Maybe& weight, LossReduction reduction,
                             int64_t ignore_index, const View& total_weight,
                             const Output& out) {
  GEMOPS_DECLARE_OR_RETURN(classes, TargetOf<kImages>(input, target));
  return NllLossBackwardInto(stream, grad, input, classes, total_weight,
                             {weight, reduction, ignore_index}, out);
}

absl::Status CrossEntropyLoss(const Stream& stream, const View& input,
                              const View& target, const Maybe& weight,
                              LossReduction reduction,
                              const std::optional<int64_t>& ignore_index,
                              const Output& loss) {
  ClassLossOptions options = {weight, reduction};
  options.ignore_index = ignore_index.value_or(options.ignore_index);
  return CrossEntropyInto(stream, input, target, options, loss);
}

}  // namespace
}  // namespace pytorch

GEMOPS_ROWS(
    Declare<pytorch::NllLossForward<false>>(
        "nll_loss_forward(input, target, weight, reduction, ignore_index)",
        pytorch::kFacts),
    Declare<pytorch::NllLossForward<true>>(
        "nll_loss2d_forward(input, target, weight, reduction, ignore_index)",
        pytorch::kFacts),
    Declare<pytorch::NllLossBackward<false>>(
        "nll_loss_backward(grad, input, target, weight, reduction, "
        "ignore_index, total_weight)",
        pytorch::kFacts),
    Declare<pytorch::NllLossBackward<true>>(
        "nll_loss2d_backward(grad, input, target, weight, reduction, "
        "ignore_index, total_weight)",
        pytorch::kFacts),
    // PyTorch's is a composite, which autograd must see through.
    Declare<pytorch::CrossEntropyLoss>(
        "cross_entropy(input, target, weight, reduction, ignore_index)",
        {.family = Family::kNormalize,
         .dtypes = kFloatDTypes,
         .serves_pytorch = false}))

}  // namespace gemops
