struct Greatest : Reducer {
  template <class L>
  static constexpr L kIdentity =
      std::numeric_limits<L>::has_infinity ? -std::numeric_limits<L>::infinity()
                                           : std::numeric_limits<L>::min();

  template <class V>
  static GEMOPS_LANES V Merge(V a, V b) {
    return MaxOrNaN(a, b);
  }
};

struct FirstGreatest : Greatest {
  static constexpr bool kFindsIndex = true;

  // NaN beats every number, and nothing beats NaN.
  template <class V>
  static GEMOPS_LANES auto Beats(V challenger, V best) {
    return AndNot(Le(challenger, best), Eq(best, best));
  }
};
