// e^a = 2^n * e^r, where n is a / ln 2 to the nearest whole number, so that a
// short series gives e^r.
struct Exponential : Unary {
  static constexpr Domain kDomain = Domain::kFloats;

  template <class V>
  GEMOPS_LANES V operator()(V a) const {
    using L = LaneOf<V>;
    using Limits = std::numeric_limits<L>;
    constexpr bool kIsFloat32 = sizeof(L) == 4;
    // Past these, the result is 0 or infinity.
    const V least = Splat<V>(kIsFloat32 ? -104 : -746);
    const V greatest = Splat<V>(kIsFloat32 ? 89 : 710);
    // ln 2 in two parts, of which the first is short enough to multiply
    // exactly.
    constexpr double kLn2Head = kIsFloat32 ? 0x1.62e4p-1 : 0x1.62e42fefp-1;
    constexpr double kLn2Tail =
        kIsFloat32 ? 0x1.7f7d1cf79abcap-20 : 0x1.473de6af278edp-34;
    // Adding this rounds to a whole number, and leaves that in the lowest bits
    // as a biased exponent.
    const V anchor = Splat<V>((uint64_t{3} << (Limits::digits - 2)) +
                              Limits::max_exponent - 1);

    // An underflow is slow on CPUs, and a softmax's mask would cause many.
    const auto vanishes = Lt(a, least);
    a = IfThenElse(vanishes, Splat<V>(0),
                   IfThenElse(Lt(greatest, a), greatest, a));

    const V anchored = MulAdd(a, Splat<V>(0x1.71547652b82fep0), anchor);
    const V n = Sub(anchored, anchor);
    const V r =
        MulAdd(n, Splat<V>(-kLn2Tail), MulAdd(n, Splat<V>(-kLn2Head), a));
    const V series = Series<2, kIsFloat32 ? 7 : 13>(r);
    const V power = Add(MulAdd(Mul(r, r), series, r), Splat<V>(1));

    // 2^n may not be a float, but it is the product of two.
    const V half = MulAdd(n, Splat<V>(0.5), anchor);
    const V rest = Add(Sub(anchored, half), anchor);
    return IfThenElse(
        vanishes, Splat<V>(0),
        Mul(Mul(power, LowBitsAsExponent(half)), LowBitsAsExponent(rest)));
  }

 private:
  // The terms kFirst to kLast of the series of e^r, divided by r^kFirst.
  template <int kFirst, int kLast, int64_t kFactorial = 2, class V>
  static GEMOPS_LANES V Series(V r) {
    const V coefficient = Splat<V>(1.0 / kFactorial);
    if constexpr (kFirst == kLast) {
      return coefficient;
    } else {
      return MulAdd(Series<kFirst + 1, kLast, kFactorial*(kFirst + 1)>(r), r,
                    coefficient);
    }
  }
};
