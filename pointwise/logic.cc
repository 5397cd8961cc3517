// The ops of logic.h that choose their arithmetic by their arguments.

#include "gemops/pointwise/logic.h"

#include "gemops/pointwise/steps.h"

namespace gemops {

absl::Status BitwiseNotInto(const Stream& stream, const Operand& a,
                            const Output& out) {
  if (pointwise::DTypeOf(a) != DType::kBool) {
    return pointwise::Map("bitwise_not", kComplementRow, stream, {a}, out);
  }
  static const pointwise::Row kOfBool = [] {
    pointwise::Row row = kLogicalNotRow;
    row.rules.keeps_dtype = true;
    return row;
  }();
  return pointwise::Map("bitwise_not", kOfBool, stream, {a}, out);
}

absl::StatusOr<Tensor> BitwiseNot(const Stream& stream, const Operand& a) {
  return Allocating(BitwiseNotInto, stream, a);
}

GEMOPS_ROWS(Declare<BitwiseNotInto>("bitwise_not(a)",
                                    {Family::kPointwise, kExactDTypes}))

}  // namespace gemops
