#include "gemops/pointwise/add.h"

#include <optional>

#include "gemops/pointwise/functors.h"

namespace gemops {
namespace {

absl::Status Run(const Stream& stream, const Operand& a, const Operand& b,
                 const std::optional<Scalar>& alpha, const Output& out) {
  GEMOPS_OFFER(stream, "add", a, b, alpha, out);
  if (!alpha || alpha->is_unit()) {
    return pointwise::Map("add", kAdditionFunctor, stream, {a, b}, out);
  }
  return pointwise::Map("add", kScaledAdditionFunctor, stream, {a, b, *alpha},
                        out);
}

}  // namespace

absl::Status AddInto(const Stream& stream, const Operand& a, const Operand& b,
                     const Scalar& alpha, const Output& out) {
  return Run(stream, a, b, alpha, out);
}

absl::StatusOr<Tensor> Add(const Stream& stream, const Operand& a,
                           const Operand& b, const Scalar& alpha) {
  return internal::IntoNew(
      stream, [&](const Output& out) { return Run(stream, a, b, alpha, out); });
}

GEMOPS_ROWS(Declare<Run>("add(a, b, alpha)", {.family = Family::kPointwise}))

}  // namespace gemops
