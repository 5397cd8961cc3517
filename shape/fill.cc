#include "gemops/shape/fill.h"

#include "gemops/device/status_macros.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/overlap.h"
#include "gemops/shape/copier.h"

namespace gemops {
namespace {

absl::Status Run(const Stream& stream, const Scalar& value,
                 const MutableView& out) {
  GEMOPS_RETURN_IF_ERROR(CheckView("out", out, stream.device()));
  GEMOPS_RETURN_IF_ERROR(CheckFits("value", value, out.dtype()));
  if (OverlapsItself(out)) return OverlapError("out", "itself");
  if (out.numel() == 0) return absl::OkStatus();

  // A copy of one element, which travels in the plan.
  Plan plan = PlanCopy(
      View(nullptr, out.dtype(), out.sizes(), Dims(out.rank(), 0)), out);
  Slot& source = plan.slots[kFirstSlot];
  source.role = Slot::Role::kImmediate;
  cpu::Cast(value.view().data(), value.dtype(), &source.immediate, out.dtype(),
            1);
  return shape::LaunchCopy(stream, plan);
}

}  // namespace

absl::Status FillInto(const Stream& stream, const Scalar& value,
                      const MutableView& out) {
  return Named("fill", Run(stream, value, out));
}

absl::StatusOr<Tensor> Fill(const Stream& stream, const Scalar& value,
                            DType dtype, DimSpan sizes) {
  absl::StatusOr<Tensor> out =
      Named("fill", Tensor::Empty(stream, dtype, sizes));
  if (out.ok()) GEMOPS_RETURN_IF_ERROR(FillInto(stream, value, *out));
  return out;
}

}  // namespace gemops
