// The ops of logic.h that choose their arithmetic by their arguments.

#include "gemops/pointwise/logic.h"

#include "gemops/pointwise/functors.h"

namespace gemops {

absl::Status BitwiseNotInto(const Stream& stream, const Operand& a,
                            const Output& out) {
  GEMOPS_OFFER(stream, "bitwise_not", a, out);
  if (pointwise::DTypeOf(a) != DType::kBool) {
    return pointwise::Map("bitwise_not", kComplementFunctor, stream, {a}, out);
  }
  static const pointwise::Functor kOfBool = [] {
    pointwise::Functor functor = kLogicalNotFunctor;
    functor.rules.keeps_dtype = true;
    return functor;
  }();
  return pointwise::Map("bitwise_not", kOfBool, stream, {a}, out);
}

absl::StatusOr<Tensor> BitwiseNot(const Stream& stream, const Operand& a) {
  return Allocating(BitwiseNotInto, stream, a);
}

GEMOPS_ROWS(Declare<BitwiseNotInto>("bitwise_not(a)",
                                    {Family::kPointwise, kExactDTypes}))

}  // namespace gemops
