// The exponential, for any sheet that builds on it.

// a = n ln 2 + r, where n is the nearest whole number, so that a short series
// gives e^r.
template <FloatLanes V>
struct ReducedByLn2 {
  using Limits = std::numeric_limits<LaneOf<V>>;
  static constexpr bool kIsFloat32 = sizeof(LaneOf<V>) == 4;
  // ln 2 in two parts, of which the first is short enough to multiply exactly.
  static constexpr double kLn2Head = kIsFloat32 ? 0x1.62e4p-1 : 0x1.62e42fefp-1;
  static constexpr double kLn2Tail =
      kIsFloat32 ? 0x1.7f7d1cf79abcap-20 : 0x1.473de6af278edp-34;
  // Adding this rounds to a whole number, and leaves that in the lowest bits as
  // a biased exponent.
  static constexpr uint64_t kAnchor =
      (uint64_t{3} << (Limits::digits - 2)) + Limits::max_exponent - 1;

  GEMOPS_LANES explicit ReducedByLn2(V a)
      : anchored(MulAdd(a, Splat<V>(0x1.71547652b82fep0), Splat<V>(kAnchor))),
        n(Sub(anchored, Splat<V>(kAnchor))),
        r(MulAdd(n, Splat<V>(-kLn2Tail), MulAdd(n, Splat<V>(-kLn2Head), a))) {}

  // e^r - 1.
  GEMOPS_LANES V Growth() const {
    return MulAdd(Mul(r, r), Series<2, kIsFloat32 ? 7 : 13>(), r);
  }

  // The terms kFirst to kLast of the series of e^r, divided by r^kFirst.
  template <int kFirst, int kLast, int64_t kFactorial = 2>
  GEMOPS_LANES V Series() const {
    const V coefficient = Splat<V>(1.0 / kFactorial);
    if constexpr (kFirst == kLast) {
      return coefficient;
    } else {
      return MulAdd(Series<kFirst + 1, kLast, kFactorial*(kFirst + 1)>(), r,
                    coefficient);
    }
  }

  V anchored;
  V n;
  V r;
};

// e^a.
template <FloatLanes V>
GEMOPS_LANES V Exponential(V a) {
  using Reduced = ReducedByLn2<V>;
  // Past these, the result is 0 or infinity.
  const V least = Splat<V>(Reduced::kIsFloat32 ? -104 : -746);
  const V greatest = Splat<V>(Reduced::kIsFloat32 ? 89 : 710);
  // An underflow is slow on CPUs, and a softmax's mask would cause many.
  const auto vanishes = Lt(a, least);
  const Reduced reduced(IfThenElse(vanishes, Splat<V>(0),
                                   IfThenElse(Lt(greatest, a), greatest, a)));
  const V power = Add(reduced.Growth(), Splat<V>(1));

  // 2^n may not be a float, but it is the product of two.
  const V anchor = Splat<V>(Reduced::kAnchor);
  const V half = MulAdd(reduced.n, Splat<V>(0.5), anchor);
  const V rest = Add(Sub(reduced.anchored, half), anchor);
  return IfThenElse(
      vanishes, Splat<V>(0),
      Mul(Mul(power, LowBitsAsExponent(half)), LowBitsAsExponent(rest)));
}

// e^a - 1, as accurate near 0 as elsewhere, for an `a` within ±80 or NaN.
template <FloatLanes V>
GEMOPS_LANES V ExponentialLessOne(V a) {
  const ReducedByLn2<V> reduced(a);
  const V scale = LowBitsAsExponent(reduced.anchored);
  return MulAdd(reduced.Growth(), scale, Sub(scale, Splat<V>(1)));
}
