#include "gemops/shape/copy.h"

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/engines/map/copy.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/declare.h"
#include "gemops/ops/dim_order.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/overlap.h"

namespace gemops {

namespace {

bool Broadcasts(const View& source, DimSpan sizes) {
  return SameDims(source.sizes(), sizes) || source.Expand(sizes).ok();
}

absl::Status Run(const Stream& stream, const View& source,
                 const TensorSpec& spec, const Output& output) {
  GEMOPS_RETURN_IF_ERROR(CheckStoredView("source", source, stream.device()));
  const absl::StatusOr<MutableView> out = output.Resolve(spec);
  GEMOPS_RETURN_IF_ERROR(out.status());
  GEMOPS_RETURN_IF_ERROR(CheckStoredView("out", *out, stream.device()));
  if (!out->is_row_major() && OverlapsItself(*out)) {
    return Refusal(Cause::kSelfOverlap, "out overlaps itself in memory");
  }
  if (!Broadcasts(source, out->sizes())) {
    return absl::InvalidArgumentError(absl::StrCat(
        "source has sizes ", DimsToString(source.sizes()),
        ", which do not broadcast to out's ", DimsToString(out->sizes())));
  }
  if (Overlaps(source, *out)) {
    return IsSameView(source, *out) ? absl::OkStatus()
                                    : OverlapError("out", "part of source");
  }
  return LaunchCopy(stream, source, *out, Batch::Of(output));
}

absl::Status CopyAs(const Stream& stream, const View& source,
                    std::optional<DType> dtype, const Output& out) {
  GEMOPS_OFFER(stream, "copy", source, dtype, out);
  return Named(
      "copy",
      Run(stream, source,
          RowMajorSpec(dtype.value_or(source.dtype()), source.sizes()), out));
}

// Only the dtype and the sizes of `self` count. Nothing here ever blocks.
absl::Status CopyOver(const Stream& stream, const View& self,
                      const View& source, bool /*non_blocking*/,
                      const Output& out) {
  GEMOPS_RETURN_IF_ERROR(
      Named("copy_", CheckStoredView("self", self, stream.device())));
  return Named("copy_", Run(stream, source,
                            RowMajorSpec(self.dtype(), self.sizes()), out));
}

}  // namespace

absl::Status CopyInto(const Stream& stream, const View& source,
                      const Output& out) {
  return CopyAs(stream, source, std::nullopt, out);
}

absl::StatusOr<Tensor> Copy(const Stream& stream, const View& source,
                            std::optional<DType> dtype) {
  return Allocating(CopyAs, stream, source, dtype);
}

GEMOPS_ROWS(Declare<CopyAs>("copy(source, dtype)", {.family = Family::kShape,
                                                    .serves_pytorch = false}),
            Declare<CopyOver>("copy_(self, source, non_blocking)",
                              {.family = Family::kShape}))

}  // namespace gemops
