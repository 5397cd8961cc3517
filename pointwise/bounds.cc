// The ops of bounds.h that choose their arithmetic by their arguments.

#include "gemops/pointwise/bounds.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>

#include "gemops/device/status_macros.h"
#include "gemops/ops/checks.h"
#include "gemops/pointwise/functors.h"
#include "gemops/pointwise/infer.h"

namespace gemops {

namespace {

bool IsOrderedNumber(const Operand& bound) {
  return bound.view() == nullptr && !std::isnan(AsDouble(bound.scalar()));
}

// Among ints, a bound that wrapped would be no bound.
absl::Status CheckBounds(absl::Span<const Operand> operands) {
  for (const Operand& operand : operands) {
    if (IsStorageOnly(pointwise::DTypeOf(operand))) return absl::OkStatus();
  }
  const DType dtype = ResultType(operands);
  for (const Operand& bound : operands.subspan(1)) {
    if (IsFloating(dtype) || bound.view() != nullptr) continue;
    GEMOPS_RETURN_IF_ERROR(CheckFits("a bound", bound.scalar(), dtype));
  }
  return absl::OkStatus();
}

// `min` or `max` may be null.
absl::Status Bound(std::string_view name, const Stream& stream,
                   const Operand& a, const Operand* min, const Operand* max,
                   const Output& out) {
  const Operand low = min ? *min : -INFINITY;
  const Operand high = max ? *max : INFINITY;
  // Rounding keeps order, so for a half the bounds may stay unrounded.
  if (a.view() != nullptr && IsFloating(a.view()->dtype()) &&
      IsOrderedNumber(low) && IsOrderedNumber(high)) {
    return pointwise::Map(name, kBetweenNumbersFunctor, stream, {a, low, high},
                          out);
  }
  const Operand all[] = {a, min ? low : high, high};
  const absl::Span<const Operand> operands(all, min && max ? 3 : 2);
  GEMOPS_RETURN_IF_ERROR(Named(name, CheckBounds(operands)));
  const pointwise::Functor& one_sided = min ? kMaximumFunctor : kMinimumFunctor;
  return pointwise::Map(name, min && max ? kBetweenFunctor : one_sided, stream,
                        operands, out);
}

}  // namespace

absl::Status ClampInto(const Stream& stream, const Operand& a,
                       const std::optional<Operand>& min,
                       const std::optional<Operand>& max, const Output& out) {
  GEMOPS_OFFER(stream, "clamp", a, min, max, out);
  if (!min && !max) {
    return absl::InvalidArgumentError("clamp: there is neither min nor max");
  }
  return Bound("clamp", stream, a, min ? &*min : nullptr, max ? &*max : nullptr,
               out);
}

absl::StatusOr<Tensor> Clamp(const Stream& stream, const Operand& a,
                             const std::optional<Operand>& min,
                             const std::optional<Operand>& max) {
  return Allocating(ClampInto, stream, a, min, max);
}

absl::Status ClampMinInto(const Stream& stream, const Operand& a,
                          const Operand& min, const Output& out) {
  GEMOPS_OFFER(stream, "clamp_min", a, min, out);
  return Bound("clamp_min", stream, a, &min, nullptr, out);
}

absl::StatusOr<Tensor> ClampMin(const Stream& stream, const Operand& a,
                                const Operand& min) {
  return Allocating(ClampMinInto, stream, a, min);
}

absl::Status ClampMaxInto(const Stream& stream, const Operand& a,
                          const Operand& max, const Output& out) {
  GEMOPS_OFFER(stream, "clamp_max", a, max, out);
  return Bound("clamp_max", stream, a, nullptr, &max, out);
}

absl::StatusOr<Tensor> ClampMax(const Stream& stream, const Operand& a,
                                const Operand& max) {
  return Allocating(ClampMaxInto, stream, a, max);
}

absl::Status HardtanhInto(const Stream& stream, const Operand& a,
                          const Scalar& min_val, const Scalar& max_val,
                          const Output& out) {
  GEMOPS_OFFER(stream, "hardtanh", a, min_val, max_val, out);
  const double low = AsDouble(min_val);
  const double high = AsDouble(max_val);
  if (std::isnan(low) || std::isnan(high) ||
      (pointwise::DTypeOf(a) == DType::kUInt8 && std::min(low, high) <= -1)) {
    return absl::InvalidArgumentError(
        "hardtanh: a bound is NaN, or is negative for uint8");
  }
  static const pointwise::Functor kFunctor =
      InOrder(kBetweenNumbersFunctor, Order::kLikeFirst);
  return pointwise::Map("hardtanh", kFunctor, stream, {a, min_val, max_val},
                        out);
}

absl::StatusOr<Tensor> Hardtanh(const Stream& stream, const Operand& a,
                                const Scalar& min_val, const Scalar& max_val) {
  return Allocating(HardtanhInto, stream, a, min_val, max_val);
}

GEMOPS_ROWS(Declare<ClampInto>("clamp(a, min, max)", pointwise::kOnAnyDType),
            Declare<ClampMinInto>("clamp_min(a, min)", pointwise::kOnAnyDType),
            Declare<ClampMaxInto>("clamp_max(a, max)", pointwise::kOnAnyDType),
            Declare<HardtanhInto>("hardtanh(a, min_val, max_val)",
                                  pointwise::kOnNumbers))

}  // namespace gemops
