#include "gemops/ops/checks.h"

#include <string_view>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/overlap.h"
#include "gemops/ops/promote.h"

namespace gemops {

absl::Status CheckView(std::string_view name, const View& view, Device device) {
  if (view.device() != device) {
    return absl::InvalidArgumentError(absl::StrCat(
        name, " is on device ", view.device(), ", not on ", device));
  }
  return Named(name, view.Validate());
}

absl::StatusOr<MutableView> ResolveOutput(std::string_view name,
                                          const Output& output,
                                          const TensorSpec& spec,
                                          const Stream& stream) {
  absl::StatusOr<MutableView> view = output.Resolve(spec);
  if (!view.ok()) return view;
  GEMOPS_RETURN_IF_ERROR(CheckView(name, *view, stream.device()));
  if (view->sizes() != DimSpan(spec.sizes)) {
    return absl::InvalidArgumentError(
        absl::StrCat(name, " has sizes ", DimsToString(view->sizes()),
                     ", but the result has ", DimsToString(spec.sizes)));
  }
  if (view->strides() != DimSpan(spec.strides) && OverlapsItself(*view)) {
    return absl::InvalidArgumentError(absl::StrCat(
        name, " overlaps itself: sizes ", DimsToString(view->sizes()),
        " with strides ", DimsToString(view->strides())));
  }
  return view;
}

absl::Status CheckKind(DType result, const View& out) {
  if (KindOf(out.dtype()) >= KindOf(result)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "result dtype ", result, " can't be cast to out's dtype ", out.dtype()));
}

absl::Status OverlapError(std::string_view name, std::string_view other) {
  return absl::InvalidArgumentError(
      absl::StrCat(name, " overlaps ", other, " in memory"));
}

}  // namespace gemops
