struct Summation : Additive {
  static constexpr Domain kDomain = Domain::kFloats;
  static constexpr bool kConverts = true;

  template <class T>
  using Total = double;
};
