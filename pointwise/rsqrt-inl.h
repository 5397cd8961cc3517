struct InverseRoot : Unary {
  static constexpr Domain kDomain = Domain::kFloats;

  template <class V>
  GEMOPS_LANES V operator()(V a) const {
    return Div(Splat<V>(1), Sqrt(a));
  }
};
