struct Greater : Binary {
  template <class V>
  GEMOPS_LANES V operator()(V a, V b) const {
    return IfThenElse(AndNot(Le(b, a), Eq(a, a)), b, a);
  }
};
