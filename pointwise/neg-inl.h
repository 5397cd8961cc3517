struct Negation : Unary {
  static constexpr Domain kDomain = Domain::kNumbers;

  template <FloatLanes V>
  GEMOPS_LANES V operator()(V a) const {
    return Neg(a);
  }
  template <IntegerLanes V>
  GEMOPS_LANES V operator()(V a) const {
    return Sub(Splat<V>(0), a);
  }
};
