// The logistic function, for any op group that builds on it. It needs
// exponential-inl.h.

// 1 / (1 + e^-a), from an exponential that cannot overflow.
template <FloatLanes V>
struct Logistic {
  GEMOPS_LANES explicit Logistic(V a)
      : Logistic(a, QuickExponential(Neg(Abs(a)))) {}

  // Given e^-|a|.
  GEMOPS_LANES Logistic(V a, V e) : decay(e), sum(Add(e, Splat<V>(1))) {
    const V one = Splat<V>(1);
    value = IfThenElse(Lt(a, Splat<V>(0)), decay, one);
    if constexpr (OneLane<V>) {
      value = QuickDiv(value, sum);
    } else {
      // Dividing a denormal is slow on CPUs, even by 1.
      const auto is_one = Eq(sum, one);
      value = IfThenElse(is_one, value,
                         QuickDiv(IfThenElse(is_one, one, value), sum));
    }
  }

  // value * (1 - value), without cancelling.
  GEMOPS_LANES V Slope() const { return QuickDiv(decay, Mul(sum, sum)); }

  V decay;
  V sum;
  V value;
};
