// Rounding, and signs.

#include "gemops/ops/math/numbers-inl.h"

// An int is whole already.
constexpr MapRules kRounds = {.dtypes = kNumberDTypes, .keeps_dtype = true};
constexpr MapRules kRoundsToPlaces = {.dtypes = kFloatDTypes,
                                      .tuned = kNoDType,
                                      .parameters = 1,
                                      .keeps_dtype = true};

// SSE2's Round loses the sign of a zero.
template <FloatLanes V>
GEMOPS_LANES V ToEven(V a) {
  return CopySign(Round(a), a);
}

GEMOPS_MAP(Floor, "floor", (a), kRounds) {
  if constexpr (FloatLanes<V>) a = RoundDown(a);
  return a;
}

GEMOPS_MAP(Ceil, "ceil", (a), kRounds) {
  if constexpr (FloatLanes<V>) a = Neg(RoundDown(Neg(a)));
  return a;
}

GEMOPS_MAP(Trunc, "trunc", (a), kRounds) {
  if constexpr (FloatLanes<V>) a = Trunc(a);
  return a;
}

GEMOPS_STEP(Nearest, "round", (a), kRounds) {
  if constexpr (FloatLanes<V>) a = ToEven(a);
  return a;
}

GEMOPS_STEP(NearestFraction, "round_fraction", (a, parts), kRoundsToPlaces) {
  return Div(ToEven(Mul(a, parts)), parts);
}

GEMOPS_STEP(NearestMultiple, "round_multiple", (a, unit), kRoundsToPlaces) {
  return Mul(ToEven(Div(a, unit)), unit);
}

GEMOPS_MAP(Frac, "frac", (a), {.dtypes = kFloatDTypes, .keeps_dtype = true}) {
  return Sub(a, Trunc(a));
}

GEMOPS_MAP(Sign, "sign", (a), {.keeps_dtype = true}) {
  const V zero = Splat<V>(0);
  return Sub(OneIf<V>(Lt(zero, a)), OneIf<V>(Lt(a, zero)));
}

GEMOPS_MAP(Copysign, "copysign", (a, b), kFloatMath) { return CopySign(a, b); }

GEMOPS_STEP(MadeFinite, "nan_to_num", (a, nan, posinf, neginf),
            {.parameters = 3,
             .keeps_dtype = true,
             .order = Order::kLikeFirst}) {
  if constexpr (FloatLanes<V>) {
    const V limit = IfThenElse(IsNegative(a), neginf, posinf);
    return IfThenElse(IsNaN(a), nan,
                      IfThenElse(Eq(Abs(a), Infinity<V>()), limit, a));
  } else {
    return a;
  }
}
