struct Product : Binary {
  template <class V>
  GEMOPS_LANES V operator()(V a, V b) const {
    return Mul(a, b);
  }
};
