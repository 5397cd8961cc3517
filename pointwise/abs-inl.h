struct Magnitude : Unary {
  static constexpr Domain kDomain = Domain::kNumbers;

  template <FloatLanes V>
  GEMOPS_LANES V operator()(V a) const {
    return Abs(a);
  }
  template <IntegerLanes V>
  GEMOPS_LANES V operator()(V a) const {
    const V zero = Splat<V>(0);
    return IfThenElse(Lt(a, zero), Sub(zero, a), a);
  }
};
