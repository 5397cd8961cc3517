// The ops of bounds.h that choose their arithmetic by their arguments.

#include "gemops/pointwise/bounds.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>

#include "gemops/device/status_macros.h"
#include "gemops/ops/checks.h"
#include "gemops/pointwise/infer.h"
#include "gemops/pointwise/steps.h"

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
  const DType dtype = pointwise::ResultType(operands);
  for (const Operand& bound : operands.subspan(1)) {
    if (IsFloating(dtype) || bound.view() != nullptr) continue;
    GEMOPS_RETURN_IF_ERROR(CheckFits("a bound", bound.scalar(), dtype));
  }
  return absl::OkStatus();
}

absl::Status Bound(std::string_view name, const pointwise::Row& row,
                   const Stream& stream, absl::Span<const Operand> operands,
                   const Output& out) {
  // Rounding keeps order, so for a half the bounds may stay unrounded.
  const View* a = operands[0].view();
  if (a != nullptr && IsFloating(a->dtype()) &&
      std::ranges::all_of(operands.subspan(1), IsOrderedNumber)) {
    return pointwise::Map(
        name, kBetweenNumbersRow, stream,
        {*a, &row == &kMinimumRow ? Operand(-INFINITY) : operands[1],
         &row == &kMaximumRow ? Operand(INFINITY) : operands.back()},
        out);
  }
  GEMOPS_RETURN_IF_ERROR(Named(name, CheckBounds(operands)));
  return pointwise::Map(name, row, stream, operands, out);
}

}  // namespace

absl::Status ClampInto(const Stream& stream, const Operand& a,
                       const std::optional<Operand>& min,
                       const std::optional<Operand>& max, const Output& out) {
  if (min && max) {
    return Bound("clamp", kBetweenRow, stream, {a, *min, *max}, out);
  }
  if (min) return Bound("clamp", kMaximumRow, stream, {a, *min}, out);
  if (max) return Bound("clamp", kMinimumRow, stream, {a, *max}, out);
  return absl::InvalidArgumentError("clamp: there is neither min nor max");
}

absl::StatusOr<Tensor> Clamp(const Stream& stream, const Operand& a,
                             const std::optional<Operand>& min,
                             const std::optional<Operand>& max) {
  return pointwise::Allocating(ClampInto, stream, a, min, max);
}

absl::Status ClampMinInto(const Stream& stream, const Operand& a,
                          const Operand& min, const Output& out) {
  return Bound("clamp_min", kMaximumRow, stream, {a, min}, out);
}

absl::StatusOr<Tensor> ClampMin(const Stream& stream, const Operand& a,
                                const Operand& min) {
  return pointwise::Allocating(ClampMinInto, stream, a, min);
}

absl::Status ClampMaxInto(const Stream& stream, const Operand& a,
                          const Operand& max, const Output& out) {
  return Bound("clamp_max", kMinimumRow, stream, {a, max}, out);
}

absl::StatusOr<Tensor> ClampMax(const Stream& stream, const Operand& a,
                                const Operand& max) {
  return pointwise::Allocating(ClampMaxInto, stream, a, max);
}

absl::Status HardtanhInto(const Stream& stream, const Operand& a,
                          const Scalar& min_val, const Scalar& max_val,
                          const Output& out) {
  const double low = AsDouble(min_val);
  const double high = AsDouble(max_val);
  if (std::isnan(low) || std::isnan(high) ||
      (pointwise::DTypeOf(a) == DType::kUInt8 && std::min(low, high) <= -1)) {
    return absl::InvalidArgumentError(
        "hardtanh: a bound is NaN, or is negative for uint8");
  }
  pointwise::Row row = kBetweenNumbersRow;
  row.rules.order = Order::kLikeFirst;
  return pointwise::Map("hardtanh", row, stream, {a, min_val, max_val}, out);
}

absl::StatusOr<Tensor> Hardtanh(const Stream& stream, const Operand& a,
                                const Scalar& min_val, const Scalar& max_val) {
  return pointwise::Allocating(HardtanhInto, stream, a, min_val, max_val);
}

GEMOPS_ROWS(Declare<ClampInto>("clamp(a, min, max)", pointwise::kOnAnyDType),
            Declare<ClampMinInto>("clamp_min(a, min)", pointwise::kOnAnyDType),
            Declare<ClampMaxInto>("clamp_max(a, max)", pointwise::kOnAnyDType),
            Declare<HardtanhInto>("hardtanh(a, min_val, max_val)",
                                  pointwise::kOnNumbers))

}  // namespace gemops
