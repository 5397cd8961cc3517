#include "gemops/shape/fill.h"

#include "gemops/device/status_macros.h"
#include "gemops/engines/map/copy.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/declare.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/overlap.h"

namespace gemops {
namespace {

absl::Status Check(const Stream& stream, const Scalar& value,
                   const MutableView& out) {
  GEMOPS_RETURN_IF_ERROR(CheckStoredView("out", out, stream.device()));
  GEMOPS_RETURN_IF_ERROR(CheckFits("value", value, out.dtype()));
  if (OverlapsItself(out)) {
    return Refusal(Cause::kSelfOverlap, "out overlaps itself in memory");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status FillInto(const Stream& stream, const Scalar& value,
                      const MutableView& out) {
  GEMOPS_RETURN_IF_ERROR(Named("fill", Check(stream, value, out)));
  GEMOPS_OFFER(stream, "fill", value, out.sizes(), out.dtype(), Output(out));
  return Named("fill", LaunchFill(stream, value.view(), out));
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
  const TensorSpec spec = RowMajorSpec(dtype.value_or(DType::kFloat32), sizes);
  GEMOPS_DECLARE_OR_RETURN(
      out, Named("fill", ResolveOutput("out", output, spec, stream)));
  return FillInto(stream, value, out);
}

// Only the dtype and the sizes of `self` count.
absl::Status Overwrite(const Stream& stream, const View& self,
                       const Operand& value, const Output& output) {
  GEMOPS_RETURN_IF_ERROR(CheckStoredView("self", self, stream.device()));
  const View* element = value.view();
  if (element == nullptr) {
    GEMOPS_RETURN_IF_ERROR(CheckFits("value", value.scalar(), self.dtype()));
  } else if (element->rank() > 0) {
    return absl::InvalidArgumentError("value has dims");
  } else {
    GEMOPS_RETURN_IF_ERROR(CheckView(
        "value", *element,
        element->device().is_cpu() ? Device::Cpu() : stream.device()));
  }
  GEMOPS_DECLARE_OR_RETURN(
      out, ResolveOutput("out", output,
                         RowMajorSpec(self.dtype(), self.sizes()), stream));
  if (element == nullptr || element->device().is_cpu()) {
    return LaunchFill(stream, element ? *element : value.scalar().view(), out,
                      Batch::Of(output));
  }
  if (Overlaps(*element, out)) return OverlapError("out", "value");
  return LaunchCopy(stream, *element, out, Batch::Of(output));
}

absl::Status FillOver(const Stream& stream, const View& self,
                      const Operand& value, const Output& out) {
  return Named("fill_", Overwrite(stream, self, value, out));
}

absl::Status ZeroOver(const Stream& stream, const View& self,
                      const Output& out) {
  return Named("zero_", Overwrite(stream, self, 0, out));
}

}  // namespace

GEMOPS_ROWS(Declare<FillNew>("fill(value, size, dtype)",
                             {.family = Family::kShape,
                              .serves_pytorch = false}),
            Declare<FillOver>("fill_(self, value)", {.family = Family::kShape}),
            Declare<ZeroOver>("zero_(self)", {.family = Family::kShape}))

}  // namespace gemops
