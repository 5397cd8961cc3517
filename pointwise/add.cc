#include "gemops/pointwise/add.h"

#include "gemops/pointwise/map.h"

namespace gemops {

GEMOPS_KERNEL(Addition, "add");
GEMOPS_KERNEL(ScaledAddition, "add_scaled");

absl::Status AddInto(const Stream& stream, const Operand& a, const Operand& b,
                     const Scalar& alpha, const Output& out) {
  pointwise::Op op = {.name = "add",
                      .kernel = kAddition,
                      .unrounded = pointwise::Unrounded::kNumbers};
  if (!alpha.is_unit()) {
    op.kernel = kScaledAddition;
    op.alpha = &alpha;
  }
  return pointwise::Map(op, stream, {a, b}, out);
}

absl::StatusOr<Tensor> Add(const Stream& stream, const Operand& a,
                           const Operand& b, const Scalar& alpha) {
  return internal::IntoNew(stream, [&](const Output& out) {
    return AddInto(stream, a, b, alpha, out);
  });
}

}  // namespace gemops
