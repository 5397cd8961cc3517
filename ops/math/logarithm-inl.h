// The logarithm, for any op group that builds on it. It needs numbers-inl.h.

// A positive, finite number as 2^n (1 + f), with 1 + f between √½ and √2.
template <FloatLanes V>
struct ReducedBy2 {
  GEMOPS_LANES explicit ReducedBy2(V a) {
    const auto is_denormal =
        Lt(a, Splat<V>(std::numeric_limits<LaneOf<V>>::min()));
    a = IfThenElse(is_denormal, Mul(a, Splat<V>(0x1p54)), a);
    const V significand = Significand(a);
    const auto halves = Lt(Splat<V>(std::numbers::sqrt2), significand);
    f = MulAdd(significand, IfThenElse(halves, Splat<V>(0.5), Splat<V>(1)),
               Splat<V>(-1));
    n = Add(Add(Exponent(a), OneIf<V>(halves)),
            IfThenElse(is_denormal, Splat<V>(-54), Splat<V>(0)));
  }

  // With s = f / (2 + f), ln(1 + f) = 2s + 2s³/3 + 2s⁵/5 + ... These are the
  // terms from s^kFirst to s^kLast, over the first power, given s².
  template <int kFirst, int kLast>
  static GEMOPS_LANES V Series([[maybe_unused]] V square) {
    if constexpr (kFirst == kLast) {
      return Splat<V>(2.0 / kFirst);
    } else {
      return MulAdd(Series<kFirst + 2, kLast>(square), square,
                    Splat<V>(2.0 / kFirst));
    }
  }

  // ln(1 + f). As 2s = f - sf, the rounding of s touches only a small term.
  GEMOPS_LANES V LogOfRest() const {
    const V s = Div(f, Add(f, Splat<V>(2)));
    const V square = Mul(s, s);
    return MulAdd(
        s, MulAdd(Series<3, kIsFloat32<V> ? 9 : 21>(square), square, Neg(f)),
        f);
  }

  GEMOPS_LANES V Log() const {
    return MulAdd(n, Splat<V>(kLn2Head<V>),
                  MulAdd(n, Splat<V>(kLn2Tail<V>), LogOfRest()));
  }

  V n;
  V f;
};

// `logarithm` where `a` is positive and finite, and what C gives elsewhere.
template <FloatLanes V>
GEMOPS_LANES V WithEdgesOfLog(V a, V logarithm) {
  const V below = IfThenElse(IsZero(a), Neg(Infinity<V>()), NotANumber<V>());
  return IfThenElse(Le(a, Splat<V>(0)), below,
                    IfThenElse(Lt(a, Infinity<V>()), logarithm, a));
}

template <FloatLanes V>
GEMOPS_LANES V Logarithm(V a) {
  if constexpr (OneLane<V>) {
    return std::log(a);
  } else {
    return WithEdgesOfLog(a, ReducedBy2<V>(a).Log());
  }
}

// ln(1 + a), as accurate near 0 as elsewhere.
template <FloatLanes V>
GEMOPS_LANES V LogarithmOfOnePlus(V a) {
  if constexpr (OneLane<V>) {
    return std::log1p(a);
  } else {
    const V sum = Add(a, Splat<V>(1));
    const V lost = Sub(a, Sub(sum, Splat<V>(1)));
    const V logarithm = Add(ReducedBy2<V>(sum).Log(), Div(lost, sum));
    return WithEdgesOfLog(sum, CopySign(logarithm, a));
  }
}
