#include "gemops/pointwise/sub.h"

#include <optional>

#include "gemops/pointwise/functors.h"

namespace gemops {
namespace {

absl::Status Run(const Stream& stream, const Operand& a, const Operand& b,
                 const std::optional<Scalar>& alpha, const Output& out) {
  GEMOPS_OFFER(stream, "sub", a, b, alpha, out);
  if (!alpha || alpha->is_unit()) {
    return pointwise::Map("sub", kDifferenceFunctor, stream, {a, b}, out);
  }
  pointwise::Functor scaled = kScaledAdditionFunctor;
  scaled.rules.refuses_bools = true;
  return pointwise::Map("sub", scaled, stream, {a, b, -*alpha}, out);
}

}  // namespace

absl::Status SubInto(const Stream& stream, const Operand& a, const Operand& b,
                     const Scalar& alpha, const Output& out) {
  return Run(stream, a, b, alpha, out);
}

absl::StatusOr<Tensor> Sub(const Stream& stream, const Operand& a,
                           const Operand& b, const Scalar& alpha) {
  return internal::IntoNew(
      stream, [&](const Output& out) { return Run(stream, a, b, alpha, out); });
}

GEMOPS_ROWS(Declare<Run>("sub(a, b, alpha)", {.family = Family::kPointwise,
                                              .dtypes = kNumberDTypes}))

}  // namespace gemops
