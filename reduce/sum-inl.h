struct Summation : Additive {
  static constexpr bool kConverts = true;

  // Ints need room for what a lane takes in, from all the lanes of a vector.
  template <class T>
  using Lane =
      std::conditional_t<kIsFloating<T> || std::is_same_v<T, bool>, LaneFor<T>,
                         std::conditional_t<(sizeof(T) < 4), int32_t, int64_t>>;
  template <class T>
  using Total = std::conditional_t<kIsFloating<T>, double, int64_t>;
};
