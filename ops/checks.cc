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

template <class T>
const T* ValueIf(const Scalar& number) {
  return number.dtype() == DTypeOf<T>() ? static_cast<const T*>(number.data())
                                        : nullptr;
}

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

[[gnu::cold, gnu::noinline]] absl::Status DTypeError(std::string_view name,
                                                     DType dtype, DType result,
                                                     Cause cause) {
  return Refusal(cause, absl::StrCat(name, " has dtype ", dtype,
                                     ", but the result has ", result));
}

absl::Status CheckOutput(std::string_view name, const View& view,
                         const TensorSpec& spec, Device device) {
  GEMOPS_RETURN_IF_ERROR(view.dtype() == spec.dtype
                             ? CheckStoredView(name, view, device)
                             : CheckView(name, view, device));
  if (!SameDims(view.sizes(), spec.sizes)) return SizesError(name, view, spec);
  if (!view.is_row_major() && !SameDims(view.strides(), spec.strides) &&
      OverlapsItself(view)) {
    return SelfOverlapError(name, view);
  }
  return absl::OkStatus();
}

}  // namespace

DType ResultType(absl::Span<const Operand> operands) {
  // Tensors with dims, then 0-dim tensors, then scalars. Bool promotes nothing.
  DType tiers[] = {DType::kBool, DType::kBool, DType::kBool};
  for (const Operand& operand : operands) {
    const View* view = operand.view();
    DType dtype = view ? view->dtype() : operand.scalar().dtype();
    if (!view && IsFloating(dtype)) dtype = DType::kFloat32;
    DType& tier = tiers[view ? int{view->rank() == 0} : 2];
    tier = Promote(tier, dtype);
  }
  // A later tier counts only if its kind is higher.
  DType result = DType::kBool;
  for (const DType tier : tiers) {
    if (KindOf(tier) > KindOf(result)) result = tier;
  }
  return result;
}

double AsDouble(const Scalar& number) {
  if (const auto* real = ValueIf<double>(number)) return *real;
  if (const auto* whole = ValueIf<int64_t>(number)) {
    return static_cast<double>(*whole);
  }
  return *ValueIf<bool>(number);
}

double GreatestFinite(DType dtype) {
  if (dtype == DType::kFloat8E4M3FN) return 448;  // The next is its NaN.
  return std::ldexp(1 - std::ldexp(1, -TraitsOf(dtype).digits),
                    TraitsOf(dtype).range);
}

absl::Status ViewError(std::string_view name, const View& view, Device device) {
  if (view.device() != device) {
    return absl::InvalidArgumentError(absl::StrCat(
        name, " is on device ", view.device(), ", not on ", device));
  }
  return Named(
      name, view.Validate().ok() ? CheckDType(view.dtype()) : view.Validate());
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

absl::Status NotImplementedFor(DType dtype) {
  return absl::UnimplementedError(absl::StrCat("not implemented for ", dtype));
}

absl::Status CheckDType(DType dtype) {
  if (!IsStorageOnly(dtype)) return absl::OkStatus();
  GEMOPS_RETURN_IF_ERROR(View(nullptr, dtype, {0}).Validate());
  return absl::UnimplementedError(
      absl::StrCat(dtype, " is only stored; convert it with Copy"));
}

absl::Status CheckSameDType(std::string_view name, DType result,
                            const View& out, Cause cause) {
  if (out.dtype() == result) return absl::OkStatus();
  return DTypeError(name, out.dtype(), result, cause);
}

absl::Status CheckFits(std::string_view name, const Scalar& number,
                       DType dtype) {
  const auto* integer = ValueIf<int64_t>(number);
  const auto* real = ValueIf<double>(number);
  if (dtype == DType::kBool || (!integer && !real)) return absl::OkStatus();
  const auto fits_int = [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    if constexpr (std::is_integral_v<T>) {
      if (real) return *real >= Limits::min() && *real < Limits::max() + 1.0;
      const int64_t greatest = Limits::max();
      return *integer <= greatest && *integer >= -greatest - Limits::is_signed;
    }
    return false;
  };
  const double size = std::abs(AsDouble(number));
  const bool fits = IsFloating(dtype) ? size < 256 || !std::isfinite(size) ||
                                            size <= GreatestFinite(dtype)
                                      : VisitDType(dtype, fits_int);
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
