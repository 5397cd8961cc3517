// The circular functions and their inverses.

#include "gemops/ops/math/numbers-inl.h"

// a = n π/2 + r, where n is the nearest whole number; for vectors, since a GPU
// has its maker's functions.
template <FloatLanes V>
struct ReducedByQuarterTurns {
  // Up to here, three floats hold enough of π/2.
  static GEMOPS_LANES auto Reaches(V a) {
    return Not(Lt(Splat<V>(kIsFloat32<V> ? 0x1p20 : 0x1p40), Abs(a)));
  }

  GEMOPS_LANES explicit ReducedByQuarterTurns(V a)
      : n(Round(Mul(a, Splat<V>(2 * std::numbers::inv_pi)))) {
    constexpr bool kShort = kIsFloat32<V>;
    r = Fma(n, Splat<V>(-std::numbers::pi / 2), a);
    r = Fma(n, Splat<V>(kShort ? 0x1.777a5cp-25 : -0x1.1a62633145c07p-54), r);
    r = Fma(n, Splat<V>(kShort ? 0x1.ee59dap-50 : 0x1.f1976b7ed8fbcp-110), r);
  }

  // The sine of kMore quarter turns past `a`.
  template <int kMore>
  GEMOPS_LANES V Sine() const {
    const V minus_square = Neg(Mul(r, r));
    const V sine = CopySign(
        MulAdd(Mul(r, minus_square),
               FactorialSeries<3, kIsFloat32<V> ? 9 : 17, 2>(minus_square), r),
        r);
    const V cosine =
        FactorialSeries<0, kIsFloat32<V> ? 10 : 16, 2>(minus_square);
    const V turns = MulAdd(n, Splat<V>(0.25), Splat<V>(0.25 * kMore));
    const V part = Sub(turns, RoundDown(turns));
    const V size = IfThenElse(Eq(Abs(Sub(part, Splat<V>(0.5))), Splat<V>(0.25)),
                              cosine, sine);
    return IfThenElse(Lt(part, Splat<V>(0.5)), size, Neg(size));
  }

  V n;
  V r;
};

// A vector's `near` values, but those of `function` where `a` is out of reach.
template <FloatLanes V, class Function>
GEMOPS_LANES V WithFarAngles(V a, V near, Function function) {
  const auto reaches = ReducedByQuarterTurns<V>::Reaches(a);
  if (AllOf<V>(reaches)) [[likely]] {
    return near;
  }
  return IfThenElse(reaches, near, Lanewise(function, a));
}

GEMOPS_MAP(Sin, "sin", (a), kHeavyFloatMath) {
  if constexpr (OneLane<V>) {
    return std::sin(a);
  } else {
    const V near = ReducedByQuarterTurns<V>(a).template Sine<0>();
    return WithFarAngles(a, IfThenElse(IsZero(a), a, near),
                         [](auto x) { return std::sin(x); });
  }
}

GEMOPS_MAP(Cos, "cos", (a), kHeavyFloatMath) {
  if constexpr (OneLane<V>) {
    return std::cos(a);
  } else {
    return WithFarAngles(a, ReducedByQuarterTurns<V>(a).template Sine<1>(),
                         [](auto x) { return std::cos(x); });
  }
}

GEMOPS_MAP(Tan, "tan", (a), kHeavyFloatMath) {
  if constexpr (OneLane<V>) {
    return std::tan(a);
  } else {
    const ReducedByQuarterTurns<V> reduced(a);
    const V near = Div(reduced.template Sine<0>(), reduced.template Sine<1>());
    return WithFarAngles(a, IfThenElse(IsZero(a), a, near),
                         [](auto x) { return std::tan(x); });
  }
}

GEMOPS_MAP(Asin, "asin", (a), kHeavyFloatMath) { return ArcSine(a); }
GEMOPS_MAP(Acos, "acos", (a), kHeavyFloatMath) { return ArcCosine(a); }
GEMOPS_MAP(Atan, "atan", (a), kHeavyFloatMath) { return ArcTangent(a); }

GEMOPS_MAP(Atan2, "atan2", (a, b), kHeavyFloatMath) {
  if constexpr (OneLane<V>) {
    return std::atan2(a, b);
  } else {
    // Two zeros lie on the axis, and two infinities on the diagonal.
    const V slope = IfThenElse(Eq(Abs(a), Abs(b)), OneIf<V>(Not(IsZero(a))),
                               Abs(Div(a, b)));
    const V angle = ArcTangent(slope);
    return CopySign(IfThenElse(IsNegative(b),
                               Sub(Splat<V>(std::numbers::pi), angle), angle),
                    a);
  }
}

GEMOPS_MAP(Hypot, "hypot", (a, b), {.dtypes = kFloatDTypes, .heavy = true}) {
  // Where the smaller is lost, CUDA's may round the greatest float up.
  const V lost = Splat<V>(0x1p-30);
  return IfThenElse(
      Lt(Abs(b), Mul(Abs(a), lost)), Abs(a),
      IfThenElse(Lt(Abs(a), Mul(Abs(b), lost)), Abs(b), Hypotenuse(a, b)));
}
