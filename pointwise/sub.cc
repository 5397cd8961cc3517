#include "gemops/pointwise/sub.h"

#include "gemops/pointwise/map.h"

namespace gemops {

GEMOPS_KERNEL(Difference, "sub");
GEMOPS_KERNEL(ScaledAddition, "add_scaled");

absl::Status SubInto(const Stream& stream, const Operand& a, const Operand& b,
                     const Scalar& alpha, const Output& out) {
  pointwise::Op op = {.name = "sub",
                      .kernel = kDifference,
                      .unrounded = pointwise::Unrounded::kNumbers,
                      .refuses_bools = true};
  const Scalar negated = -alpha;
  if (!alpha.is_unit()) {
    op.kernel = kScaledAddition;
    op.alpha = &negated;
  }
  return pointwise::Map(op, stream, {a, b}, out);
}

absl::StatusOr<Tensor> Sub(const Stream& stream, const Operand& a,
                           const Operand& b, const Scalar& alpha) {
  return internal::IntoNew(stream, [&](const Output& out) {
    return SubInto(stream, a, b, alpha, out);
  });
}

}  // namespace gemops
