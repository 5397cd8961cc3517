// The ops of power.h that choose their arithmetic by their arguments.

#include "gemops/pointwise/power.h"

#include "absl/strings/str_cat.h"
#include "gemops/ops/checks.h"
#include "gemops/pointwise/functors.h"
#include "gemops/pointwise/infer.h"

namespace gemops {

namespace {

// The row for an exponent that has a shorter way, or null.
const pointwise::Functor* Shortcut(double exponent) {
  // Every square's gradient has this.
  if (exponent == 1) return &kFirstPowerFunctor;
  if (exponent == 2) return &kSquareFunctor;
  if (exponent == 3) return &kCubeFunctor;
  if (exponent == 0.5) return &kSqrtFunctor;
  if (exponent == -0.5) return &kRsqrtFunctor;
  if (exponent == -1) return &kReciprocalFunctor;
  return exponent == -2 ? &kInverseSquareFunctor : nullptr;
}

}  // namespace

absl::Status PowInto(const Stream& stream, const Operand& a, const Operand& b,
                     const Output& out) {
  GEMOPS_OFFER(stream, "pow", a, b, out);
  if (a.view() != nullptr && b.view() == nullptr &&
      !IsStorageOnly(a.view()->dtype())) {
    const double exponent = AsDouble(b.scalar());
    const DType dtype = ResultType({a, b});
    if (!IsFloating(dtype) && exponent < 0) {
      return absl::InvalidArgumentError(
          absl::StrCat("pow: ", dtype,
                       " cannot be raised to the negative power ", exponent));
    }
    if (dtype == a.view()->dtype()) {
      const pointwise::Functor* functor = Shortcut(exponent);
      return functor != nullptr
                 ? pointwise::Map("pow", *functor, stream, {a}, out)
                 : pointwise::Map("pow", kFixedPowerFunctor, stream, {a, b},
                                  out);
    }
  }
  static const pointwise::Functor kOfNumber =
      InOrder(kPowerFunctor, Order::kRowMajor);
  return pointwise::Map("pow", a.view() ? kPowerFunctor : kOfNumber, stream,
                        {a, b}, out);
}

absl::StatusOr<Tensor> Pow(const Stream& stream, const Operand& a,
                           const Operand& b) {
  return Allocating(PowInto, stream, a, b);
}

GEMOPS_ROWS(Declare<PowInto>("pow(a, b)", pointwise::kOnNumbers))

}  // namespace gemops
