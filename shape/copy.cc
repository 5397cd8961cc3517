#include "gemops/shape/copy.h"

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/checks.h"
#include "gemops/ops/declare.h"
#include "gemops/ops/iterate.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/map/copy.h"
#include "gemops/ops/overlap.h"

namespace gemops {
namespace {

absl::Status Run(const Stream& stream, const View& source, DType dtype,
                 const Output& output) {
  GEMOPS_RETURN_IF_ERROR(CheckView("source", source, stream.device()));
  const DimSpan sizes = source.sizes();
  GEMOPS_DECLARE_OR_RETURN(
      out, output.Resolve({dtype, Dims(sizes.begin(), sizes.end()),
                           RowMajorStrides(sizes)}));
  GEMOPS_RETURN_IF_ERROR(CheckView("out", out, stream.device()));
  if (OverlapsItself(out)) return OverlapError("out", "itself");
  const absl::StatusOr<View> expanded = source.Expand(out.sizes());
  if (!expanded.ok()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "source has sizes ", DimsToString(sizes),
        ", which do not broadcast to out's ", DimsToString(out.sizes())));
  }
  if (out.numel() == 0 || IsSameView(source, out)) return absl::OkStatus();
  if (Overlaps(source, out)) return OverlapError("out", "part of source");
  Iteration copy = IterateCopy(source, out);
  return LaunchCopy(stream, copy);
}

absl::Status CopyAs(const Stream& stream, const View& source,
                    std::optional<DType> dtype, const Output& out) {
  return Named("copy",
               Run(stream, source, dtype.value_or(source.dtype()), out));
}

}  // namespace

absl::Status CopyInto(const Stream& stream, const View& source,
                      const Output& out) {
  return CopyAs(stream, source, std::nullopt, out);
}

absl::StatusOr<Tensor> Copy(const Stream& stream, const View& source,
                            std::optional<DType> dtype) {
  return internal::IntoNew(stream, [&](const Output& out) {
    return CopyAs(stream, source, dtype, out);
  });
}

GEMOPS_ROWS(Declare<CopyAs>("copy(source, dtype)", {.family = Family::kShape,
                                                    .serves_pytorch = false}))

}  // namespace gemops
