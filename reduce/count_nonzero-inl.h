// Tests bits, so that no element is converted and denormals count even where
// the caller has them flushed.
struct NonzeroCount : Additive {
  template <class T>
  using Element = BitsOf<T>;
  template <class T>
  using Lane = BitsOf<T>;
  template <class T>
  using Total = int64_t;

  template <class T, class V>
  static GEMOPS_LANES V Lift(V bits) {
    if constexpr (kIsFloating<T>) {
      constexpr BitsOf<T> kAllButSign =
          std::numeric_limits<BitsOf<T>>::max() / 2;
      bits = And(bits, Splat<V>(kAllButSign));
    }
    return IfThenElse(Eq(bits, Splat<V>(0)), Splat<V>(0), Splat<V>(1));
  }
};
