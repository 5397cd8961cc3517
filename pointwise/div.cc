#include "gemops/pointwise/div.h"

#include "absl/strings/str_cat.h"
#include "gemops/pointwise/map.h"

namespace gemops {

GEMOPS_KERNEL(TrueQuotient, "div");
GEMOPS_KERNEL(TruncatedQuotient, "div_trunc");
GEMOPS_KERNEL(FlooredQuotient, "div_floor");

absl::Status DivInto(const Stream& stream, const Operand& a, const Operand& b,
                     Rounding rounding, const Output& out) {
  const auto divide = [&](const Kernel& kernel) {
    return pointwise::Map(
        {.name = "div",
         .kernel = kernel,
         .unrounded = pointwise::Unrounded::kNumbersAndSingleB,
         .divides = true},
        stream, {a, b}, out);
  };
  switch (rounding) {
    case Rounding::kNone:
      return divide(kTrueQuotient);
    case Rounding::kTrunc:
      return divide(kTruncatedQuotient);
    case Rounding::kFloor:
      return divide(kFlooredQuotient);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("div: rounding ", static_cast<int>(rounding),
                   " is none of kNone, kTrunc and kFloor"));
}

absl::StatusOr<Tensor> Div(const Stream& stream, const Operand& a,
                           const Operand& b, Rounding rounding) {
  return internal::IntoNew(stream, [&](const Output& out) {
    return DivInto(stream, a, b, rounding, out);
  });
}

}  // namespace gemops
