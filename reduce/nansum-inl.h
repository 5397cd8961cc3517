struct NumberSummation : Additive {
  static constexpr bool kConverts = true;
  static constexpr DTypeSet kDTypes = kFloatDTypes;

  template <class T>
  using Total = double;

  template <class T, class V>
  static GEMOPS_LANES V Lift(V element) {
    return IfThenElse(IsNaN(element), Splat<V>(0), element);
  }
};
