#include "gemops/pointwise/map.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gemops/device/cause.h"
#include "gemops/device/status_macros.h"
#include "gemops/device/stream_internals.h"
#include "gemops/ops/batch.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/infer.h"
#include "gemops/ops/iterate.h"
#include "gemops/ops/launch.h"
#include "gemops/ops/overlap.h"
#include "gemops/ops/promote.h"
#include "gemops/pointwise/infer.h"

namespace gemops::pointwise {
namespace {

void PointAt(const View& view, Slot& slot) {
  slot.role = Slot::Role::kInput;
  slot.dtype = view.dtype();
  slot.data = static_cast<std::byte*>(const_cast<void*>(view.data()));
}

// One element that the host can read goes into the iteration itself.
void FillInput(const Operand& operand, DType read_as, Slot& slot) {
  const View* view = operand.view();
  const void* data = view ? view->data() : operand.scalar().data();
  slot.read_as = read_as;
  if (!view || (view->device().is_cpu() && view->numel() == 1)) {
    slot.role = Slot::Role::kImmediate;
    slot.dtype = read_as;
    cpu::Cast(data, DTypeOf(operand), &slot.immediate, read_as, 1);
  } else {
    PointAt(*view, slot);
  }
}

bool IsIntegerZero(const Slot& slot) {
  return slot.role == Slot::Role::kImmediate && !IsFloating(slot.dtype) &&
         std::bit_cast<uint64_t>(slot.immediate) == 0;
}

// One call, from its arguments to its launch.
class Call {
 public:
  Call(const Functor& functor, const Stream& stream,
       absl::Span<const Operand> arguments)
      : functor_(functor),
        rules_(functor.rules),
        stream_(stream),
        operands_(arguments.first(arguments.size() - rules_.parameters)),
        parameters_(arguments.last(rules_.parameters)) {}

  [[gnu::always_inline]] absl::Status Run(const Output& output,
                                          const Output* second_output) {
    GEMOPS_RETURN_IF_ERROR(CheckOperands());
    GEMOPS_RETURN_IF_ERROR(InferResult());
    GEMOPS_RETURN_IF_ERROR(CheckParameters());
    if (Inference* inference = Inference::Of(output)) {
      return Describe(second_output != nullptr ? 2 : 1, *inference);
    }
    GEMOPS_DECLARE_OR_RETURN(out, ResolveOutput("out", output, spec_, stream_));
    GEMOPS_RETURN_IF_ERROR(rules_.keeps_dtype
                               ? CheckSameDType("out", spec_.dtype, out)
                               : CheckKind(spec_.dtype, out));
    if (second_output != nullptr) return RunIntoPair(out, *second_output);
    return Launch(out, nullptr, Batch::Of(output));
  }

 private:
  std::string_view NameOf(size_t argument) const {
    return functor_.arguments.names[argument];
  }

  absl::Status CheckOperands() const {
    for (size_t i = 0; i < operands_.size(); ++i) {
      if (const View* view = operands_[i].view()) {
        const bool read_at_once = view->rank() == 0 && view->device().is_cpu();
        GEMOPS_RETURN_IF_ERROR(CheckView(
            NameOf(i), *view, read_at_once ? Device::Cpu() : stream_.device()));
      }
    }
    for (int i = 0; i < rules_.conditions; ++i) {
      if (DTypeOf(operands_[i]) == DType::kBool) continue;
      return absl::InvalidArgumentError(absl::StrCat(
          NameOf(i), " has dtype ", DTypeOf(operands_[i]), ", not bool"));
    }
    for (size_t i = 0; rules_.refuses_bools && i < operands_.size(); ++i) {
      if (DTypeOf(operands_[i]) != DType::kBool) continue;
      return absl::UnimplementedError(
          absl::StrCat("not implemented for bool, which ", NameOf(i), " is"));
    }
    return absl::OkStatus();
  }

  absl::Status InferResult() {
    dtype_ = ResultType(operands_.subspan(rules_.conditions));
    if (rules_.ints_become_floats && !IsFloating(dtype_)) {
      dtype_ = DType::kFloat32;
    }
    if (rules_.refuses_mixtures) GEMOPS_RETURN_IF_ERROR(CheckOneDType());
    if (rules_.widens_halves) dtype_ = Widened(dtype_);
    spec_.dtype = dtype_;
    GEMOPS_RETURN_IF_ERROR(InferLayout(functor_, stream_, operands_, spec_));
    if (rules_.tests) spec_.dtype = DType::kBool;
    if (rules_.dtypes.Has(dtype_)) return absl::OkStatus();
    return NotImplementedFor(dtype_);
  }

  absl::Status CheckOneDType() const {
    for (size_t i = 0; i < operands_.size(); ++i) {
      const View* view = operands_[i].view();
      if (view == nullptr || view->rank() == 0) continue;
      GEMOPS_RETURN_IF_ERROR(CheckSameDType(NameOf(i), dtype_, *view));
    }
    return absl::OkStatus();
  }

  absl::Status CheckParameters() const {
    for (size_t p = 0; p < parameters_.size(); ++p) {
      const std::string_view name = NameOf(operands_.size() + p);
      const Scalar& number = parameters_[p].scalar();
      const bool suits =
          number.dtype() == DType::kBool
              ? dtype_ == DType::kBool
              : IsFloating(dtype_) || !IsFloating(number.dtype());
      if (!suits && rules_.strict_parameters) {
        return Refusal(Cause::kBadFactor,
                       absl::StrCat(name, " is a ", number.dtype(),
                                    ", but the result has dtype ", dtype_));
      }
      GEMOPS_RETURN_IF_ERROR(CheckFits(name, number, Widened(dtype_)));
    }
    return absl::OkStatus();
  }

  [[gnu::noinline]] absl::Status RunIntoPair(const MutableView& first,
                                             const Output& output) {
    constexpr std::string_view kName = "second out";
    if (rules_.second_is_int32) spec_.dtype = DType::kInt32;
    GEMOPS_DECLARE_OR_RETURN(out, ResolveOutput(kName, output, spec_, stream_));
    GEMOPS_RETURN_IF_ERROR(CheckSameDType(kName, spec_.dtype, out));
    if (Overlaps(out, first)) return OverlapError(kName, "out");
    GEMOPS_RETURN_IF_ERROR(CheckOverlap(kName, out));
    return Launch(first, &out, nullptr);
  }

  absl::Status CheckOverlap(std::string_view name, const View& out) const {
    for (size_t i = 0; i < operands_.size(); ++i) {
      const View* view = operands_[i].view();
      if (view && !IsSameView(*view, out) && Overlaps(*view, out)) {
        return OverlapError(name, absl::StrCat("part of ", NameOf(i)));
      }
    }
    return absl::OkStatus();
  }

  // What operand `i` converts to.
  DType ReadAs(size_t i) const {
    if (!IsHalf(dtype_) || rules_.unrounded == Unrounded::kNone) return dtype_;
    const View* view = operands_[i].view();
    const bool stays_wide =
        view == nullptr ||
        (view->dtype() != dtype_ &&
         (view->rank() == 0 ||
          (rules_.unrounded == Unrounded::kNumbersAndSingleB && i == 1 &&
           view->numel() == 1)));
    return stays_wide ? DType::kFloat32 : dtype_;
  }

  // Returns how many there are.
  int ConvertParameters(Immediate* converted) const {
    for (const Operand& parameter : parameters_) {
      const Scalar& number = parameter.scalar();
      cpu::Cast(number.data(), number.dtype(), converted++, Widened(dtype_), 1);
    }
    return rules_.parameters;
  }

  [[gnu::noinline]] absl::Status Describe(int outputs,
                                          Inference& inference) const {
    inference.result = spec_;
    MapCall& call = inference.call.emplace<MapCall>(MapCall{
        .arithmetic = {.kernel = functor_.kernel,
                       .file = functor_.file,
                       .functor = functor_.name,
                       .dtype = dtype_,
                       .outputs = outputs,
                       .algebra = rules_.algebra,
                       .conditions = rules_.conditions,
                       .cheap = rules_.cheap,
                       .selects = rules_.selects,
                       .divides = rules_.divides},
        .second_dtype = rules_.second_is_int32 ? DType::kInt32 : spec_.dtype});
    call.arithmetic.parameter_count = ConvertParameters(call.parameters);
    for (size_t i = 0; i < operands_.size(); ++i) {
      call.arithmetic.read_as[i] = ReadAs(i);
      if (const View* view = operands_[i].view()) {
        call.operands.emplace_back(*view);
      } else {
        call.operands.emplace_back(operands_[i].scalar());
      }
    }
    if (rules_.divides && operands_[1].view() == nullptr &&
        std::ranges::count(spec_.sizes, 0) == 0) {
      Slot divisor;
      FillInput(operands_[1], ReadAs(1), divisor);
      if (IsIntegerZero(divisor)) return ZeroDivisionError();
    }
    return absl::OkStatus();
  }

  [[gnu::always_inline]] absl::Status Launch(const MutableView& out,
                                             const MutableView* second,
                                             Batch* batch) const {
    if (out.numel() == 0) return absl::OkStatus();
    GEMOPS_RETURN_IF_ERROR(CheckOverlap("out", out));

    Iteration iteration;
    iteration.dtype = dtype_;
    iteration.outputs = second != nullptr ? 2 : 1;
    iteration.inputs = static_cast<int>(operands_.size());
    const View* views[kMaxSlots] = {&out, second};
    SetOutput(out, iteration.slots[0]);
    if (second != nullptr) SetOutput(*second, iteration.slots[1]);
    for (int i = 0, s = iteration.outputs; i < iteration.inputs; ++i, ++s) {
      views[s] = operands_[i].view();
      FillInput(operands_[i], ReadAs(i), iteration.slots[s]);
    }
    iteration.parameter_count = ConvertParameters(iteration.parameters);
    IterateElementwise(absl::Span(views, iteration.slot_count()), iteration);

    if (rules_.divides && IsIntegerZero(iteration.slots[kSourceSlot + 1])) {
      if (!StreamInternals::stands_in(stream_)) return ZeroDivisionError();
      // The zero came from a vendor's device, where it gives zeros, so the
      // kernel must meet it as it would in a larger tensor.
      PointAt(*operands_[1].view(), iteration.slots[kSourceSlot + 1]);
    }
    if (rules_.selects) MoveBitsIfNothingConverts(iteration, rules_.conditions);
    if (batch != nullptr) {
      return batch->Add(functor_.kernel, stream_, iteration, views);
    }
    return gemops::Launch(functor_.kernel, stream_, iteration);
  }

  const Functor& functor_;
  const MapRules& rules_;
  const Stream& stream_;
  const absl::Span<const Operand> operands_;
  const absl::Span<const Operand> parameters_;
  DType dtype_ = DType::kBool;
  TensorSpec spec_;
};

}  // namespace

absl::Status Map(std::string_view name, const Functor& functor,
                 const Stream& stream, absl::Span<const Operand> arguments,
                 const Output& out, const Output* second) {
  return Named(name, Call(functor, stream, arguments).Run(out, second));
}

absl::Status OfferMap(const Op& op, const Stream& stream,
                      absl::Span<const Operand> arguments,
                      absl::Span<const Output> outputs) {
  const std::vector<Argument> converted(arguments.begin(), arguments.end());
  return op.Offer(stream, converted.data(), outputs.data());
}

}  // namespace gemops::pointwise
