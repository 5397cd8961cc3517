#include "gemops/pointwise/div.h"

#include <optional>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "gemops/pointwise/functors.h"

namespace gemops {

absl::Status DivInto(const Stream& stream, const Operand& a, const Operand& b,
                     Rounding rounding, const Output& out) {
  const auto divide = [&](const pointwise::Functor& functor,
                          std::optional<std::string_view> mode) {
    GEMOPS_OFFER(stream, "div", a, b, mode, out);
    return pointwise::Map("div", functor, stream, {a, b}, out);
  };
  switch (rounding) {
    case Rounding::kNone:
      return divide(kTrueQuotientFunctor, std::nullopt);
    case Rounding::kTrunc:
      return divide(kTruncatedQuotientFunctor, "trunc");
    case Rounding::kFloor:
      return divide(kFlooredQuotientFunctor, "floor");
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

namespace {

absl::Status DivByMode(const Stream& stream, const Operand& a, const Operand& b,
                       std::optional<std::string_view> mode,
                       const Output& out) {
  if (!mode) return DivInto(stream, a, b, out);
  if (mode == "trunc") return TruncDivInto(stream, a, b, out);
  if (mode == "floor") return FloorDivInto(stream, a, b, out);
  return absl::InvalidArgumentError(
      absl::StrCat("div: rounding mode '", *mode, "' is unknown"));
}

}  // namespace

GEMOPS_ROWS(
    Declare<DivByMode>("div(a, b, rounding_mode)",
                       {.family = Family::kPointwise, .dtypes = kNumberDTypes}),
    Declare<FloorDivInto>("floor_divide(a, b)", {.family = Family::kPointwise,
                                                 .dtypes = kNumberDTypes}))

}  // namespace gemops
