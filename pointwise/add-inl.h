struct Addition : Binary {
  template <class V>
  GEMOPS_LANES V operator()(V a, V b) const {
    return Add(a, b);
  }
};

struct ScaledAddition : Binary {
  static constexpr bool kHasParameter = true;

  template <FloatLanes V>
  GEMOPS_LANES V operator()(V a, V b, V alpha) const {
    return Fma(alpha, b, a);
  }
  template <IntegerLanes V>
  GEMOPS_LANES V operator()(V a, V b, V alpha) const {
    return Add(a, Mul(alpha, b));
  }
};
