struct Product : Reducer {
  static constexpr bool kConverts = true;
  // Narrower ints wrap to the same result.
  static constexpr DTypeSet kDTypes = {kFloatDTypes.bits |
                                       DTypeSet::Of({DType::kInt64}).bits};

  template <class T>
  using Total = std::conditional_t<kIsFloating<T>, double, int64_t>;

  template <class L>
  static constexpr L kIdentity = 1;

  template <class V>
  static GEMOPS_LANES V Merge(V a, V b) {
    return Mul(a, b);
  }
};
