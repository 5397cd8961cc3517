struct Lesser : Binary {
  template <class V>
  GEMOPS_LANES V operator()(V a, V b) const {
    return IfThenElse(AndNot(Le(a, b), Eq(a, a)), b, a);
  }
};
