// Elementary functions of one operand.

// clang-format off
#include "gemops/ops/math/numbers-inl.h"
#include "gemops/ops/math/exponential-inl.h"
// clang-format on

GEMOPS_MAP(Reciprocal, "reciprocal", (a), kFloatMath) {
  return Div(Splat<V>(1), a);
}

GEMOPS_MAP(Sqrt, "sqrt", (a), kFloatMath) { return Sqrt(a); }

GEMOPS_MAP(Rsqrt, "rsqrt", (a), kFloatMath) {
  return Div(Splat<V>(1), Sqrt(a));
}

GEMOPS_MAP(Exp, "exp", (a), kFloatMath) { return Exponential(a); }

GEMOPS_MAP(Exp2, "exp2", (a), kFloatMath) { return PowerOfTwo(a); }

GEMOPS_MAP(Expm1, "expm1", (a), kHeavyFloatMath) {
  const V far = Splat<V>(80);  // From here on, the 1 is lost or is all.
  const V near = ExponentialLessOne(AtMost(AtLeast(a, Neg(far)), far));
  if (AllOf<V>(Le(a, far))) return CopySign(near, a);
  return IfThenElse(Le(a, far), CopySign(near, a), Exponential(a));
}

GEMOPS_MAP(Tanh, "tanh", (a), kFloatMath) {
  const V size = AtMost(Abs(a), Splat<V>(20));  // From there, it rounds to 1.
  const V growth = ExponentialLessOne(Add(size, size));
  return CopySign(QuickDiv(growth, Add(growth, Splat<V>(2))), a);
}
