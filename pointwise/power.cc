// The ops of power.h that choose their arithmetic by their arguments.

#include "gemops/pointwise/power.h"

#include "absl/strings/str_cat.h"
#include "gemops/ops/checks.h"
#include "gemops/pointwise/infer.h"
#include "gemops/pointwise/steps.h"

namespace gemops {

namespace {

// The row for an exponent that has a shorter way, or null.
const pointwise::Row* Shortcut(double exponent) {
  if (exponent == 2) return &kSquareRow;
  if (exponent == 3) return &kCubeRow;
  if (exponent == 0.5) return &kSqrtRow;
  if (exponent == -0.5) return &kRsqrtRow;
  if (exponent == -1) return &kReciprocalRow;
  return exponent == -2 ? &kInverseSquareRow : nullptr;
}

}  // namespace

absl::Status PowInto(const Stream& stream, const Operand& a, const Operand& b,
                     const Output& out) {
  if (a.view() != nullptr && b.view() == nullptr &&
      !IsStorageOnly(a.view()->dtype())) {
    const double exponent = AsDouble(b.scalar());
    const DType dtype = pointwise::ResultType({a, b});
    if (!IsFloating(dtype) && exponent < 0) {
      return absl::InvalidArgumentError(
          absl::StrCat("pow: ", dtype,
                       " cannot be raised to the negative power ", exponent));
    }
    if (dtype == a.view()->dtype()) {
      const pointwise::Row* row = Shortcut(exponent);
      return row != nullptr
                 ? pointwise::Map("pow", *row, stream, {a}, out)
                 : pointwise::Map("pow", kFixedPowerRow, stream, {a, b}, out);
    }
  }
  static const pointwise::Row kOfNumber = InOrder(kPowerRow, Order::kRowMajor);
  return pointwise::Map("pow", a.view() ? kPowerRow : kOfNumber, stream, {a, b},
                        out);
}

absl::StatusOr<Tensor> Pow(const Stream& stream, const Operand& a,
                           const Operand& b) {
  return Allocating(PowInto, stream, a, b);
}

GEMOPS_ROWS(Declare<PowInto>("pow(a, b)", pointwise::kOnNumbers))

}  // namespace gemops
