// The ops of rounding.h that choose their arithmetic by their arguments.

#include "gemops/pointwise/rounding.h"

#include <cmath>
#include <cstdint>
#include <optional>

#include "gemops/ops/checks.h"
#include "gemops/pointwise/functors.h"
#include "gemops/pointwise/infer.h"

namespace gemops {

absl::Status RoundInto(const Stream& stream, const Operand& a, int64_t decimals,
                       const Output& out) {
  GEMOPS_OFFER(stream, "round", a, decimals, out);
  if (decimals == 0) {
    return pointwise::Map("round", kNearestFunctor, stream, {a}, out);
  }
  const double power = std::pow(10, std::abs(static_cast<double>(decimals)));
  return pointwise::Map(
      "round", decimals > 0 ? kNearestFractionFunctor : kNearestMultipleFunctor,
      stream, {a, power}, out);
}

absl::StatusOr<Tensor> Round(const Stream& stream, const Operand& a,
                             int64_t decimals) {
  return Allocating(RoundInto, stream, a, decimals);
}

absl::Status NanToNumInto(const Stream& stream, const Operand& a,
                          const std::optional<Scalar>& nan,
                          const std::optional<Scalar>& posinf,
                          const std::optional<Scalar>& neginf,
                          const Output& out) {
  GEMOPS_OFFER(stream, "nan_to_num", a, nan, posinf, neginf, out);
  const auto replace = [&](Scalar for_nan, Scalar high, Scalar low) {
    return pointwise::Map("nan_to_num", kMadeFiniteFunctor, stream,
                          {a, for_nan, high, low}, out);
  };
  const DType dtype = a.view() ? a.view()->dtype() : ResultType({a});
  if (!IsFloating(dtype)) return replace(0, 0, 0);
  const double greatest = GreatestFinite(dtype);
  return replace(nan.value_or(0), posinf.value_or(greatest),
                 neginf.value_or(-greatest));
}

absl::StatusOr<Tensor> NanToNum(const Stream& stream, const Operand& a,
                                const std::optional<Scalar>& nan,
                                const std::optional<Scalar>& posinf,
                                const std::optional<Scalar>& neginf) {
  return Allocating(NanToNumInto, stream, a, nan, posinf, neginf);
}

namespace {

absl::Status RoundByDefault(const Stream& stream, const Operand& a,
                            std::optional<int64_t> decimals,
                            const Output& out) {
  return RoundInto(stream, a, decimals.value_or(0), out);
}

}  // namespace

GEMOPS_ROWS(Declare<RoundByDefault>("round(a, decimals)",
                                    pointwise::kOnNumbers),
            Declare<NanToNumInto>("nan_to_num(a, nan, posinf, neginf)",
                                  pointwise::kOnAnyDType),
            // They differ only for complex numbers.
            Declare<SignInto>("sgn(a)", pointwise::kOnAnyDType))

}  // namespace gemops
