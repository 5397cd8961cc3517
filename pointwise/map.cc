#include "gemops/pointwise/map.h"

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "gemops/device/cause.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/launch.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/overlap.h"
#include "gemops/ops/promote.h"
#include "gemops/pointwise/infer.h"

namespace gemops::pointwise {
namespace {

constexpr std::string_view kOperandNames[] = {"a", "b"};

absl::Status CheckOperands(const Stream& stream,
                           absl::Span<const Operand> operands) {
  for (size_t i = 0; i < operands.size(); ++i) {
    const View* view = operands[i].view();
    if (view == nullptr) continue;
    const bool read_at_once = view->rank() == 0 && view->device().is_cpu();
    GEMOPS_RETURN_IF_ERROR(
        CheckView(kOperandNames[i], *view,
                  read_at_once ? Device::Cpu() : stream.device()));
  }
  return absl::OkStatus();
}

absl::Status RefuseBools(absl::Span<const Operand> operands) {
  for (size_t i = 0; i < operands.size(); ++i) {
    const View* view = operands[i].view();
    if ((view ? view->dtype() : operands[i].scalar().dtype()) == DType::kBool) {
      return absl::UnimplementedError(absl::StrCat(
          "not implemented for bool, which ", kOperandNames[i], " is"));
    }
  }
  return absl::OkStatus();
}

DType Widened(DType dtype) { return IsHalf(dtype) ? DType::kFloat32 : dtype; }

absl::Status CheckAlpha(const Scalar& alpha, DType result) {
  const bool suits = alpha.dtype() == DType::kBool
                         ? result == DType::kBool
                         : IsFloating(result) || !IsFloating(alpha.dtype());
  if (!suits) {
    return Refusal(Cause::kBadFactor,
                   absl::StrCat("alpha is a ", alpha.dtype(),
                                ", but the result has dtype ", result));
  }
  return CheckFits("alpha", alpha, Widened(result));
}

absl::Status CheckOverlap(absl::Span<const Operand> operands, const View& out) {
  for (size_t i = 0; i < operands.size(); ++i) {
    const View* view = operands[i].view();
    if (view && !IsSameView(*view, out) && Overlaps(*view, out)) {
      return OverlapError("out", absl::StrCat("part of ", kOperandNames[i]));
    }
  }
  return absl::OkStatus();
}

// One element that the host can read goes into the plan itself.
void FillSlot(const View& view, DType read_as, Slot& slot) {
  slot.read_as = read_as;
  if (view.device().is_cpu() && view.numel() == 1) {
    slot.role = Slot::Role::kImmediate;
    slot.dtype = read_as;
    cpu::Cast(view.data(), view.dtype(), &slot.immediate, read_as, 1);
  } else {
    slot.role = Slot::Role::kInput;
    slot.dtype = view.dtype();
    slot.data = static_cast<std::byte*>(const_cast<void*>(view.data()));
  }
}

// Plans one run over every view, if all are row-major and none is broadcast.
bool PlanRun(absl::Span<const Operand> operands, const View& out, Loop& loop) {
  if (!out.is_row_major()) return false;
  Axis& run = loop.axes[0];
  run.size = out.numel();
  run.stride = {SizeOf(out.dtype())};
  for (size_t i = 0; i < operands.size(); ++i) {
    const View* view = operands[i].view();
    if (view == nullptr) continue;
    if (!view->is_row_major() || view->numel() != run.size) return false;
    run.stride[kFirstSlot + i] = SizeOf(view->dtype());
  }
  loop.rank = run.size > 1 ? 1 : 0;
  return true;
}

[[gnu::noinline]] void PlanNest(absl::Span<const Operand> operands,
                                const View& out, Loop& loop) {
  for (int dim = out.rank() - 1; dim >= 0; --dim) {
    if (out.sizes()[dim] == 1) continue;
    Axis axis = {out.sizes()[dim], {ByteStride(out, dim)}};
    for (size_t i = 0; i < operands.size(); ++i) {
      if (const View* view = operands[i].view()) {
        axis.stride[kFirstSlot + i] =
            BroadcastStride(*view, out.sizes(), dim) * SizeOf(view->dtype());
      }
    }
    loop.Append(axis);
  }
  SortLoop(loop, kOutSlot);
}

// `view` is operand `i`, or null if that is a number.
bool IsUnrounded(const Op& op, size_t i, const View* view, DType dtype) {
  if (op.unrounded == Unrounded::kNone) return false;
  if (view == nullptr) return true;
  if (view->dtype() == dtype) return false;
  return view->rank() == 0 || (op.unrounded == Unrounded::kNumbersAndSingleB &&
                               i == 1 && view->numel() == 1);
}

Plan MakePlan(const Op& op, absl::Span<const Operand> operands, DType dtype,
              const MutableView& out) {
  Plan plan;
  plan.dtype = dtype;
  plan.slots[kOutSlot] = OutputSlot(out);
  for (size_t i = 0; i < operands.size(); ++i) {
    const View* view = operands[i].view();
    const DType read_as = IsHalf(dtype) && IsUnrounded(op, i, view, dtype)
                              ? DType::kFloat32
                              : dtype;
    Slot& slot = plan.slots[kFirstSlot + i];
    if (view) {
      FillSlot(*view, read_as, slot);
    } else {
      FillSlot(operands[i].scalar().view(), read_as, slot);
    }
  }
  if (op.alpha) FillSlot(op.alpha->view(), Widened(dtype), plan.parameter);
  if (!PlanRun(operands, out, plan.loop)) PlanNest(operands, out, plan.loop);
  return plan;
}

bool IsIntegerZero(const Slot& slot) {
  return slot.role == Slot::Role::kImmediate && !IsFloating(slot.dtype) &&
         std::bit_cast<uint64_t>(slot.immediate) == 0;
}

absl::Status Run(const Op& op, const Stream& stream,
                 absl::Span<const Operand> operands, const Output& output) {
  GEMOPS_RETURN_IF_ERROR(CheckOperands(stream, operands));
  if (op.refuses_bools) GEMOPS_RETURN_IF_ERROR(RefuseBools(operands));
  const lanes::Domain domain = op.kernel.cpu()->domain;
  TensorSpec spec;
  spec.dtype = ResultType(operands);
  if (!Contains(domain, spec.dtype) && domain == lanes::Domain::kFloats) {
    spec.dtype = DType::kFloat32;
  }
  GEMOPS_RETURN_IF_ERROR(InferLayout(operands, spec.dtype, spec));
  if (!Contains(domain, spec.dtype)) {
    return absl::UnimplementedError(
        absl::StrCat("not implemented for ", spec.dtype));
  }
  if (op.alpha) GEMOPS_RETURN_IF_ERROR(CheckAlpha(*op.alpha, spec.dtype));

  GEMOPS_DECLARE_OR_RETURN(out, ResolveOutput("out", output, spec, stream));
  GEMOPS_RETURN_IF_ERROR(op.keeps_dtype ? CheckSameDType("out", spec.dtype, out)
                                        : CheckKind(spec.dtype, out));
  if (out.numel() == 0) return absl::OkStatus();
  GEMOPS_RETURN_IF_ERROR(CheckOverlap(operands, out));

  const Plan plan = MakePlan(op, operands, spec.dtype, out);
  if (op.divides && IsIntegerZero(plan.slots[kSecondSlot])) {
    return ZeroDivisionError();
  }
  return Launch(op.kernel, stream, plan);
}

}  // namespace

absl::Status Map(const Op& op, const Stream& stream,
                 absl::Span<const Operand> operands, const Output& out) {
  return Named(op.name, Run(op, stream, operands, out));
}

}  // namespace gemops::pointwise
