#include "gemops/shape/fill.h"

#include "gemops/device/status_macros.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/declare.h"
#include "gemops/ops/iterate.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/map/copy.h"
#include "gemops/ops/overlap.h"

namespace gemops {
namespace {

absl::Status Run(const Stream& stream, const Scalar& value,
                 const MutableView& out) {
  GEMOPS_RETURN_IF_ERROR(CheckView("out", out, stream.device()));
  GEMOPS_RETURN_IF_ERROR(CheckFits("value", value, out.dtype()));
  if (OverlapsItself(out)) return OverlapError("out", "itself");
  if (out.numel() == 0) return absl::OkStatus();

  // A copy of one element, which travels in the iteration.
  Iteration copy;
  copy.dtype = out.dtype();
  copy.slots[kResultSlot] = OutputSlot(out);
  Slot& source = copy.slots[kSourceSlot];
  source = {Slot::Role::kImmediate, out.dtype(), out.dtype()};
  cpu::Cast(value.view().data(), value.dtype(), &source.immediate, out.dtype(),
            1);
  IterateElementwise({&out, nullptr}, copy);
  return LaunchCopy(stream, copy);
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

namespace {

absl::Status FillNew(const Stream& stream, const Scalar& value, DimSpan sizes,
                     std::optional<DType> dtype, const Output& output) {
  const TensorSpec spec = {dtype.value_or(DType::kFloat32),
                           Dims(sizes.begin(), sizes.end()),
                           RowMajorStrides(sizes)};
  GEMOPS_DECLARE_OR_RETURN(
      out, Named("fill", ResolveOutput("out", output, spec, stream)));
  return FillInto(stream, value, out);
}

}  // namespace

GEMOPS_ROWS(Declare<FillNew>("fill(value, size, dtype)",
                             {.family = Family::kShape,
                              .serves_pytorch = false}))

}  // namespace gemops
