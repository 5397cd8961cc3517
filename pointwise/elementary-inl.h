// Elementary functions of one operand.

#include "gemops/pointwise/exponential-inl.h"

GEMOPS_MAP(Reciprocal, "reciprocal", (a), kFloatMath) {
  return Div(Splat<V>(1), a);
}

GEMOPS_MAP(Sqrt, "sqrt", (a), kFloatMath) { return Sqrt(a); }

GEMOPS_MAP(Rsqrt, "rsqrt", (a), kFloatMath) {
  return Div(Splat<V>(1), Sqrt(a));
}

GEMOPS_MAP(Exp, "exp", (a), kFloatMath) { return Exponential(a); }

GEMOPS_MAP(Tanh, "tanh", (a), kFloatMath) {
  const V flat = Splat<V>(20);  // From here on, it rounds to 1.
  const V size = IfThenElse(Lt(flat, Abs(a)), flat, Abs(a));
  const V growth = ExponentialLessOne(Add(size, size));
  return CopySign(Div(growth, Add(growth, Splat<V>(2))), a);
}
