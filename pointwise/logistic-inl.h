// The logistic function, for any op group that builds on it. It needs
// exponential-inl.h.

// 1 / (1 + e^-a), from an exponential that cannot overflow.
template <FloatLanes V>
struct Logistic {
  GEMOPS_LANES explicit Logistic(V a)
      : Logistic(a, QuickExponential(Neg(Abs(a)))) {}

  // Given e^-|a|.
  GEMOPS_LANES Logistic(V a, V e) : decay(e) {
    const V one = Splat<V>(1);
    const V numerator = IfThenElse(Lt(a, Splat<V>(0)), e, one);
    if constexpr (OneLane<V>) {
      sum = Add(e, one);
      value = QuickDiv(numerator, sum);
    } else {
      // An `e` this small leaves the sum at 1. It may be denormal, and some
      // CPUs take a hundred cycles to add or divide that.
      const V least = Splat<V>(0x1p-60);
      const auto is_lost = Lt(e, least);
      sum = Add(IfThenElse(is_lost, Splat<V>(0), e), one);
      value = IfThenElse(is_lost, numerator,
                         QuickDiv(AtLeast(numerator, least), sum));
    }
  }

  // value * (1 - value), without cancelling.
  GEMOPS_LANES V Slope() const { return QuickDiv(decay, Mul(sum, sum)); }

  V decay;
  V sum;
  V value;
};
