// The ops of logarithms.h that choose their arithmetic by their arguments.

#include "gemops/pointwise/logarithms.h"

#include <cmath>
#include <optional>

#include "gemops/pointwise/functors.h"

namespace gemops {

absl::Status LogitInto(const Stream& stream, const Operand& a,
                       const std::optional<Scalar>& eps, const Output& out) {
  GEMOPS_OFFER(stream, "logit", a, eps, out);
  const bool clamps = eps && AsDouble(*eps) >= 0;
  return pointwise::Map("logit", kLogOddsFunctor, stream,
                        {a, clamps ? *eps : Scalar(-INFINITY)}, out);
}

absl::StatusOr<Tensor> Logit(const Stream& stream, const Operand& a,
                             const std::optional<Scalar>& eps) {
  return Allocating(LogitInto, stream, a, eps);
}

GEMOPS_ROWS(Declare<LogitInto>("logit(a, eps)",
                               {Family::kPointwise, kFloatDTypes,
                                /*ints_become_floats=*/true}))

}  // namespace gemops
