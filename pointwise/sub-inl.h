struct Difference : Binary {
  static constexpr Domain kDomain = Domain::kNumbers;

  template <class V>
  GEMOPS_LANES V operator()(V a, V b) const {
    return Sub(a, b);
  }
};
