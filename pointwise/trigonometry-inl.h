// The circular functions and their inverses.

#include "gemops/ops/math/numbers-inl.h"

// a = n π/2 + r, where n is the nearest whole number; for vectors, since a GPU
// has its maker's functions.
template <FloatLanes V>
struct ReducedByQuarterTurns {
  // Up to here, three floats hold enough of π/2.
  static GEMOPS_LANES auto Reaches(V a) {
    return Not(Lt(Splat<V>(kIsFloat32<V> ? 0x1p20 : 0x1p48), Abs(a)));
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

enum class Circular : uint8_t { kSine, kCosine, kTangent };

template <Circular kWhich>
struct CircularFunction {
  template <FloatLanes V>
  static GEMOPS_LANES V Of(V a) {
    if constexpr (OneLane<V>) {
      return InLibrary(a);
    } else {
      const auto reaches = ReducedByQuarterTurns<V>::Reaches(a);
      const V near = Near(a);
      if (AllOf<V>(reaches)) [[likely]] {
        return near;
      }
      return IfThenElse(reaches, near, Far(a));
    }
  }

  template <class Float>
  static GEMOPS_LANES Float InLibrary(Float a) {
    if constexpr (kWhich == Circular::kTangent) {
      return std::tan(a);
    } else {
      return kWhich == Circular::kSine ? std::sin(a) : std::cos(a);
    }
  }

  template <FloatLanes V>
  static GEMOPS_LANES V Near(V a) {
    const ReducedByQuarterTurns<V> reduced(a);
    if constexpr (kWhich == Circular::kCosine) {
      return reduced.template Sine<1>();
    } else {
      V value = reduced.template Sine<0>();
      if (kWhich == Circular::kTangent) {
        value = Div(value, reduced.template Sine<1>());
      }
      return IfThenElse(IsZero(a), a, value);
    }
  }

  // Float64 reaches much further than float32. Past that, the C library takes a
  // lane at a time, in long double: its double loses digits near the zeros.
  template <FloatLanes V>
  static GEMOPS_LANES V Far(V a) {
    if constexpr (kIsFloat32<V>) {
      return InFloat64(CircularFunction(), a);
    } else {
      return Lanewise([](auto x) { return InLibrary(x * 1.0L); }, a);
    }
  }
};

GEMOPS_MAP(Sin, "sin", (a), kHeavyFloatMath) {
  return CircularFunction<Circular::kSine>::Of(a);
}

GEMOPS_MAP(Cos, "cos", (a), kHeavyFloatMath) {
  return CircularFunction<Circular::kCosine>::Of(a);
}

GEMOPS_MAP(Tan, "tan", (a), kHeavyFloatMath) {
  return CircularFunction<Circular::kTangent>::Of(a);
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
