struct Least : Reducer {
  template <class L>
  static constexpr L kIdentity =
      std::numeric_limits<L>::has_infinity ? std::numeric_limits<L>::infinity()
                                           : std::numeric_limits<L>::max();

  template <class V>
  static GEMOPS_LANES V Merge(V a, V b) {
    return MinOrNaN(a, b);
  }
};

struct FirstLeast : Least {
  static constexpr bool kFindsIndex = true;

  // NaN beats every number, and nothing beats NaN.
  template <class V>
  static GEMOPS_LANES auto Beats(V challenger, V best) {
    return AndNot(Le(best, challenger), Eq(best, best));
  }
};
