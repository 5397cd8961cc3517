// Logarithms, and what is made of them.

// clang-format off
#include "gemops/ops/math/numbers-inl.h"
#include "gemops/ops/math/exponential-inl.h"
#include "gemops/ops/math/logarithm-inl.h"
// clang-format on

GEMOPS_MAP(Log, "log", (a), kFloatMath) { return Logarithm(a); }

GEMOPS_MAP(Log1p, "log1p", (a), kHeavyFloatMath) {
  return LogarithmOfOnePlus(a);
}

GEMOPS_MAP(Log2, "log2", (a), kHeavyFloatMath) {
  if constexpr (OneLane<V>) {
    return std::log2(a);
  } else {
    const ReducedBy2<V> reduced(a);
    return WithEdgesOfLog(a, MulAdd(reduced.LogOfRest(),
                                    Splat<V>(std::numbers::log2e), reduced.n));
  }
}

GEMOPS_MAP(Log10, "log10", (a), kHeavyFloatMath) {
  if constexpr (OneLane<V>) {
    return std::log10(a);
  } else {
    const ReducedBy2<V> reduced(a);
    const V head = Splat<V>(0x1.344p-2);  // log10(2), as for kLn2Head.
    const V tail = Splat<V>(0x1.3509f79fef312p-18);
    const V rest = MulAdd(reduced.LogOfRest(), Splat<V>(std::numbers::log10e),
                          Mul(reduced.n, tail));
    return WithEdgesOfLog(a, MulAdd(reduced.n, head, rest));
  }
}

GEMOPS_MAP(Xlogy, "xlogy", (a, b), kHeavyFloatMath) {
  return IfThenElse(AndNot(IsNaN(b), IsZero(a)), Splat<V>(0),
                    Mul(a, Logarithm(b)));
}

GEMOPS_MAP(Logaddexp, "logaddexp", (a, b),
           {.dtypes = kFloatDTypes, .heavy = true}) {
  // Equal infinities have no difference.
  const V gap = IfThenElse(Eq(a, b), Splat<V>(0), Abs(Sub(a, b)));
  return Add(AtLeast(a, b), LogarithmOfOnePlus(QuickExponential(Neg(gap))));
}

GEMOPS_STEP(LogOdds, "logit", (a, eps),
            {.dtypes = kFloatDTypes,
             .ints_become_floats = true,
             .heavy = true,
             .parameters = 1}) {
  const V one = Splat<V>(1);
  const V chance = IfThenElse(Lt(a, eps), eps, AtMost(a, Sub(one, eps)));
  return Logarithm(Div(chance, Sub(one, chance)));
}
