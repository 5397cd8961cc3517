#include "gemops/pointwise/remainder.h"

#include "gemops/pointwise/map.h"

namespace gemops {

GEMOPS_KERNEL(FlooredRemainder, "remainder");

absl::Status RemainderInto(const Stream& stream, const Operand& a,
                           const Operand& b, const Output& out) {
  return pointwise::Map(
      {.name = "remainder", .kernel = kFlooredRemainder, .divides = true},
      stream, {a, b}, out);
}

absl::StatusOr<Tensor> Remainder(const Stream& stream, const Operand& a,
                                 const Operand& b) {
  return internal::IntoNew(stream, [&](const Output& out) {
    return RemainderInto(stream, a, b, out);
  });
}

}  // namespace gemops
