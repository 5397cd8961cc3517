#include "gemops/ops/checks.h"

#include <cmath>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/overlap.h"

namespace gemops {
namespace {

[[gnu::cold]] absl::Status SizesError(std::string_view name, const View& view,
                                      const TensorSpec& spec) {
  return absl::InvalidArgumentError(
      absl::StrCat(name, " has sizes ", DimsToString(view.sizes()),
                   ", but the result has ", DimsToString(spec.sizes)));
}

[[gnu::cold]] absl::Status SelfOverlapError(std::string_view name,
                                            const View& view) {
  return Refusal(
      Cause::kSelfOverlap,
      absl::StrCat(name, " overlaps itself: sizes ", DimsToString(view.sizes()),
                   " with strides ", DimsToString(view.strides())));
}

absl::Status CheckOutput(std::string_view name, const View& view,
                         const TensorSpec& spec, Device device) {
  GEMOPS_RETURN_IF_ERROR(CheckView(name, view, device));
  if (!SameDims(view.sizes(), spec.sizes)) return SizesError(name, view, spec);
  if (!view.is_row_major() && !SameDims(view.strides(), spec.strides) &&
      OverlapsItself(view)) {
    return SelfOverlapError(name, view);
  }
  return absl::OkStatus();
}

double GreatestFinite(DType dtype) {
  return std::ldexp(1 - std::ldexp(1, -TraitsOf(dtype).digits),
                    TraitsOf(dtype).range);
}

}  // namespace

absl::Status ViewError(std::string_view name, const View& view, Device device) {
  if (view.device() == device) return Named(name, view.Validate());
  return absl::InvalidArgumentError(
      absl::StrCat(name, " is on device ", view.device(), ", not on ", device));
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

absl::Status KindError(DType result, DType out) {
  return absl::InvalidArgumentError(absl::StrCat(
      "result dtype ", result, " can't be cast to out's dtype ", out));
}

absl::Status CheckDType(DType dtype) {
  return View(nullptr, dtype, {0}).Validate();
}

absl::Status CheckSameDType(std::string_view name, DType result,
                            const View& out, Cause cause) {
  if (out.dtype() == result) return absl::OkStatus();
  return Refusal(cause, absl::StrCat(name, " has dtype ", out.dtype(),
                                     ", but the result has ", result));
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
      return size < 256 || size <= GreatestFinite(dtype) ||
             !std::isfinite(size);
    }
  });
  if (fits) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      name, " is ", real ? absl::StrCat(*real) : absl::StrCat(*integer),
      ", which ", dtype, " cannot hold"));
}

absl::Status OverlapError(std::string_view name, std::string_view other) {
  return Refusal(Cause::kOverlap,
                 absl::StrCat(name, " overlaps ", other, " in memory"));
}

}  // namespace gemops
