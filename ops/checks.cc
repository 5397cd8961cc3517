#include "gemops/ops/checks.h"

#include <algorithm>
#include <functional>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/overlap.h"
#include "gemops/ops/promote.h"

namespace gemops {
namespace {

absl::Status CheckOutput(std::string_view name, const View& view,
                         const TensorSpec& spec, Device device) {
  GEMOPS_RETURN_IF_ERROR(CheckView(name, view, device));
  // Unlike ==, this compares a few dims without calling memcmp.
  constexpr std::equal_to<> kEqual;
  if (!std::ranges::equal(view.sizes(), spec.sizes, kEqual)) {
    return absl::InvalidArgumentError(
        absl::StrCat(name, " has sizes ", DimsToString(view.sizes()),
                     ", but the result has ", DimsToString(spec.sizes)));
  }
  if (!std::ranges::equal(view.strides(), spec.strides, kEqual) &&
      OverlapsItself(view)) {
    return absl::InvalidArgumentError(absl::StrCat(
        name, " overlaps itself: sizes ", DimsToString(view.sizes()),
        " with strides ", DimsToString(view.strides())));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckView(std::string_view name, const View& view, Device device) {
  if (view.device() != device) {
    return absl::InvalidArgumentError(absl::StrCat(
        name, " is on device ", view.device(), ", not on ", device));
  }
  absl::Status status = view.Validate();
  if (!status.ok()) status = Named(name, status);
  return status;
}

absl::StatusOr<MutableView> ResolveOutput(std::string_view name,
                                          const Output& output,
                                          const TensorSpec& spec,
                                          const Stream& stream) {
  // With one return, the view is made in place and never copied.
  absl::StatusOr<MutableView> view = output.Resolve(spec);
  if (view.ok()) {
    absl::Status status = CheckOutput(name, *view, spec, stream.device());
    if (!status.ok()) view = std::move(status);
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
