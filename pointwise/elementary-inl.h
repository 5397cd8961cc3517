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
