#include "gemops/ops/checks.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <string_view>
#include <type_traits>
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

constexpr double GreatestFinite(DType dtype) {
  switch (dtype) {
    case DType::kFloat16:
      return 0x1.FFCp15;
    case DType::kBFloat16:
      return 0x1.FEp127;
    case DType::kFloat32:
      return std::numeric_limits<float>::max();
    default:
      return std::numeric_limits<double>::max();
  }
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

absl::Status CheckDType(DType dtype) {
  return View(nullptr, dtype, {0}).Validate();
}

absl::Status CheckSameDType(std::string_view name, DType result,
                            const View& out) {
  if (out.dtype() == result) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      name, " has dtype ", out.dtype(), ", but the result has ", result));
}

absl::Status CheckFits(std::string_view name, const Scalar& number,
                       DType dtype) {
  const View view = number.view();
  const auto* integer = view.data<int64_t>();
  const auto* real = view.data<double>();
  if (dtype == DType::kBool || (!integer && !real)) return absl::OkStatus();
  const bool fits = VisitDType(dtype, [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    if constexpr (std::is_integral_v<T>) {
      if (real) return *real >= Limits::min() && *real < Limits::max() + 1.0;
      const int64_t greatest = Limits::max();
      return *integer <= greatest && *integer >= -greatest - Limits::is_signed;
    } else {
      const double size = std::abs(real ? *real : *integer);
      return size <= GreatestFinite(dtype) || !std::isfinite(size);
    }
  });
  if (fits) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      name, " is ", real ? absl::StrCat(*real) : absl::StrCat(*integer),
      ", which ", dtype, " cannot hold"));
}

absl::Status OverlapError(std::string_view name, std::string_view other) {
  return absl::InvalidArgumentError(
      absl::StrCat(name, " overlaps ", other, " in memory"));
}

}  // namespace gemops
