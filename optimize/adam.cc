#include "gemops/optimize/adam.h"

#include <array>
#include <cmath>
#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/map/copy.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/declare.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/footprint.h"
#include "gemops/ops/launch.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/overlap.h"
#include "gemops/optimize/work.h"

namespace gemops {

// NOLINTNEXTLINE(misc-use-anonymous-namespace): OfferAs() would not find it.
static std::vector<AdamTensors> InPass(Pass& pass,
                                       absl::Span<const AdamTensors> tensors) {
  std::vector<AdamTensors> given;
  for (const AdamTensors& t : tensors) {
    given.push_back({InPass(pass, t.parameter), InPass(pass, t.gradient),
                     InPass(pass, t.mean), InPass(pass, t.mean_square),
                     InPass(pass, t.peak), InPass(pass, t.step)});
  }
  return given;
}

// NOLINTNEXTLINE(misc-use-anonymous-namespace): OfferAs() would not find it.
static AdamOptions InPass(Pass& pass, AdamOptions options) {
  for (std::optional<View>* view :
       {&options.learning_rate_view, &options.gradient_scale,
        &options.found_infinity}) {
    *view = InPass(pass, *view);
  }
  return options;
}

namespace {

using optimize::kAdamArrays;

constexpr std::string_view kArrayNames[] = {"parameter", "gradient", "mean",
                                            "mean_square", "peak"};

// One call, from its arguments to its launches.
class Step {
 public:
  Step(const Stream& stream, const AdamOptions& options)
      : stream_(stream),
        options_(options),
        loops_(stream.device().is_cpu() ? optimize::AdamOnCpu(0)
                                        : optimize::AdamOnAccelerator(0)) {}

  // `at(i)` gives the i-th AdamTensors.
  template <class At>
  absl::Status Run(size_t size, At at) {
    GEMOPS_RETURN_IF_ERROR(Settle());
    for (size_t i = 0; i < size; ++i) {
      absl::Status status = Add(at(i));
      if (!status.ok()) {
        return Named(absl::StrCat("tensors[", i, "]"), std::move(status));
      }
    }
    if (footprint_.HasConflict()) return OverlapError("an array", "another");
    if (loops_ == nullptr) return SkipLaunch(stream_);
    for (int dtype = 0; dtype < kDTypeCount; ++dtype) {
      const std::vector<optimize::AdamItem>& items = items_[dtype];
      if (items.empty()) continue;
      settings_.dtype = static_cast<DType>(dtype);
      GEMOPS_RETURN_IF_ERROR(loops_->engine->run(
          *loops_, stream_, {settings_, items.data(), items.size()}));
    }
    for (const auto& [copy, home] : written_copies_) {
      GEMOPS_RETURN_IF_ERROR(LaunchCopy(stream_, copy, home));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Settle() {
    const AdamOptions& o = options_;
    if (!(o.beta1 >= 0 && o.beta1 < 1 && o.beta2 >= 0 && o.beta2 < 1)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the betas are ", o.beta1, " and ", o.beta2, ", not in [0, 1)"));
    }
    GEMOPS_DECLARE_OR_RETURN(
        rate, Number("learning_rate_view", o.learning_rate_view));
    GEMOPS_DECLARE_OR_RETURN(scale, Number("gradient_scale", o.gradient_scale));
    GEMOPS_DECLARE_OR_RETURN(found, Number("found_infinity", o.found_infinity));
    settings_ = {DType::kFloat32,
                 o.decoupled,
                 o.maximize,
                 o.learning_rate,
                 o.beta1,
                 o.beta2,
                 std::log(o.beta1),
                 std::log(o.beta2),
                 o.epsilon,
                 o.weight_decay,
                 rate,
                 scale,
                 found};
    return absl::OkStatus();
  }

  // Where the kernel finds the one element of `view`, or null if there is none.
  absl::StatusOr<const float*> Number(std::string_view name,
                                      const std::optional<View>& view) const {
    if (!view) return nullptr;
    GEMOPS_RETURN_IF_ERROR(CheckView(name, *view, stream_.device()));
    if (view->dtype() != DType::kFloat32 || view->numel() != 1) {
      return absl::InvalidArgumentError(
          absl::StrCat(name, " is not one float32"));
    }
    return view->data<float>();
  }

  absl::Status Add(const AdamTensors& tensors) {
    const MutableView& parameter = tensors.parameter;
    const MutableView* const arrays[] = {
        &parameter, &tensors.gradient, &tensors.mean, &tensors.mean_square,
        tensors.peak ? &*tensors.peak : nullptr};
    const auto is_written = [&](int a) {
      return a != optimize::kGradient || options_.gradient_scale.has_value();
    };
    for (int a = 0; a < kAdamArrays && arrays[a] != nullptr; ++a) {
      GEMOPS_RETURN_IF_ERROR(
          Check(kArrayNames[a], *arrays[a], parameter, is_written(a)));
    }
    GEMOPS_DECLARE_OR_RETURN(step, Number("step", tensors.step));
    if (parameter.numel() == 0) return absl::OkStatus();

    // An array that does not lie as a dense parameter does is updated in a
    // copy.
    optimize::AdamItem item = {parameter.numel(), {}, step};
    const bool is_dense = IsDense(parameter);
    for (int a = 0; a < kAdamArrays && arrays[a] != nullptr; ++a) {
      const MutableView& array = *arrays[a];
      footprint_.Add(array, is_written(a));
      item.arrays[a] = static_cast<std::byte*>(array.data());
      if (loops_ == nullptr || (is_dense && LieAlike(array, parameter))) {
        continue;
      }
      GEMOPS_DECLARE_OR_RETURN(copy, CopyAs(SpecLike(parameter), array));
      item.arrays[a] = static_cast<std::byte*>(copy.data());
      if (is_written(a)) written_copies_.emplace_back(copy, array);
    }
    items_[static_cast<int>(parameter.dtype())].push_back(item);
    return absl::OkStatus();
  }

  absl::Status Check(std::string_view name, const View& array,
                     const View& parameter, bool is_written) const {
    GEMOPS_RETURN_IF_ERROR(CheckView(name, array, stream_.device()));
    if (!IsFloating(array.dtype())) {
      return NotImplementedFor(array.dtype());
    }
    if (array.dtype() != parameter.dtype() ||
        !SameDims(array.sizes(), parameter.sizes())) {
      return absl::InvalidArgumentError(
          absl::StrCat(name, " is ", array.dtype(), DimsToString(array.sizes()),
                       ", but parameter is ", parameter.dtype(),
                       DimsToString(parameter.sizes())));
    }
    if (is_written && !array.is_row_major() && OverlapsItself(array)) {
      return Refusal(Cause::kSelfOverlap,
                     absl::StrCat(name, " overlaps itself in memory"));
    }
    return absl::OkStatus();
  }

  static bool LieAlike(const View& a, const View& b) {
    if (a.is_row_major() && b.is_row_major()) return true;
    for (int dim = 0; dim < a.rank(); ++dim) {
      if (ByteStride(a, dim) != ByteStride(b, dim)) return false;
    }
    return true;
  }

  // A copy that lasts as long as this object.
  absl::StatusOr<MutableView> CopyAs(const TensorSpec& spec, const View& view) {
    GEMOPS_DECLARE_OR_RETURN(copy, Tensor::Empty(stream_, spec));
    GEMOPS_RETURN_IF_ERROR(LaunchCopy(stream_, view, copy));
    return copies_.emplace_back(std::move(copy));
  }

  const Stream& stream_;
  const AdamOptions& options_;
  const CompiledOf<optimize::AdamWork>* loops_;
  optimize::AdamSettings settings_ = {};
  std::array<std::vector<optimize::AdamItem>, kDTypeCount> items_;
  Footprint footprint_;
  std::vector<Tensor> copies_;
  std::vector<std::pair<View, MutableView>> written_copies_;
};

// With PyTorch's arguments.
template <bool kDecoupled>
absl::Status OfLists(const Stream& stream, const ViewList& parameters,
                     const ViewList& gradients, const ViewList& means,
                     const ViewList& mean_squares, const ViewList& peaks,
                     const ViewList& steps, const Operand& rate,
                     const Scalar& beta1, const Scalar& beta2,
                     const Scalar& weight_decay, const Scalar& epsilon,
                     bool has_peaks, bool maximize,
                     const std::optional<View>& scale,
                     const std::optional<View>& found) {
  const size_t size = parameters.size();
  for (const ViewList* list : {&gradients, &means, &mean_squares, &steps,
                               has_peaks ? &peaks : &steps}) {
    if (list->size() != size) {
      return absl::InvalidArgumentError("adam: the lists differ in length");
    }
  }
  AdamOptions options = {AsDouble(rate.scalar()),
                         AsDouble(beta1),
                         AsDouble(beta2),
                         AsDouble(epsilon),
                         AsDouble(weight_decay),
                         kDecoupled,
                         maximize,
                         std::nullopt,
                         scale,
                         found};
  if (const View* view = rate.view()) {
    if (view->device().is_cpu() && view->numel() == 1 &&
        CheckView("lr", *view, Device::Cpu()).ok()) {
      cpu::Cast(view->data(), view->dtype(), &options.learning_rate,
                DType::kFloat64, 1);
    } else {
      options.learning_rate_view = *view;
    }
  }
  return Named("adam", Step(stream, options).Run(size, [&](size_t i) {
    return AdamTensors{
        declare::Mutable(parameters[i]),
        declare::Mutable(gradients[i]),
        declare::Mutable(means[i]),
        declare::Mutable(mean_squares[i]),
        has_peaks ? std::optional(declare::Mutable(peaks[i])) : std::nullopt,
        steps[i]};
  }));
}

// Offers an external vendor a step, with its tensors sorted into the row's
// lists.
absl::Status OfferStep(const Stream& stream,
                       absl::Span<const AdamTensors> tensors,
                       const AdamOptions& o) {
  std::vector<View> lists[kAdamArrays];
  std::vector<View> steps;
  for (const AdamTensors& each : tensors) {
    lists[optimize::kParameter].push_back(each.parameter);
    lists[optimize::kGradient].push_back(each.gradient);
    lists[optimize::kMean].push_back(each.mean);
    lists[optimize::kMeanSquare].push_back(each.mean_square);
    if (each.peak) lists[optimize::kPeak].push_back(*each.peak);
    steps.push_back(each.step);
  }
  using List = absl::Span<const View>;
  const auto& [parameters, gradients, means, squares, peaks] = lists;
  const Operand rate = o.learning_rate_view ? Operand(*o.learning_rate_view)
                                            : Operand(o.learning_rate);
  return OfferAs(
      stream,
      GEMOPS_ROW_CALL(o.decoupled ? "_fused_adamw_" : "_fused_adam_",
                      List(parameters), List(gradients), List(means),
                      List(squares), List(peaks), List(steps), rate, o.beta1,
                      o.beta2, o.weight_decay, o.epsilon, !peaks.empty(),
                      o.maximize, o.gradient_scale, o.found_infinity)
          .If(peaks.empty() || peaks.size() == tensors.size()),
      AdamStep, tensors, o);
}

}  // namespace

absl::Status AdamStep(const Stream& stream,
                      absl::Span<const AdamTensors> tensors,
                      const AdamOptions& options) {
  GEMOPS_IF_VENDOR(stream, OfferStep(stream, tensors, options));
  return Named("adam",
               Step(stream, options)
                   .Run(tensors.size(), [&](size_t i) -> const AdamTensors& {
                     return tensors[i];
                   }));
}

#define GEMOPS_ADAM_ARGUMENTS                                               \
  "(self, grads, exp_avgs, exp_avg_sqs, max_exp_avg_sqs, state_steps, lr, " \
  "beta1, beta2, weight_decay, eps, amsgrad, maximize, grad_scale, found_inf)"

GEMOPS_ROWS(Declare<OfLists<false>>("_fused_adam_" GEMOPS_ADAM_ARGUMENTS,
                                    {Family::kOptimize, kFloatDTypes}),
            Declare<OfLists<true>>("_fused_adamw_" GEMOPS_ADAM_ARGUMENTS,
                                   {Family::kOptimize, kFloatDTypes}))

}  // namespace gemops
