// Small words that many op groups use.

template <FloatLanes V>
constexpr bool kIsFloat32 = sizeof(LaneOf<V>) == 4;

template <FloatLanes V>
GEMOPS_LANES V Infinity() {
  return Splat<V>(std::numeric_limits<LaneOf<V>>::infinity());
}

template <FloatLanes V>
GEMOPS_LANES V NotANumber() {
  return Splat<V>(std::numeric_limits<LaneOf<V>>::quiet_NaN());
}

// 1 where `mask` holds, and 0 elsewhere.
template <class V, class Mask>
GEMOPS_LANES V OneIf(Mask mask) {
  return IfThenElse(mask, Splat<V>(1), Splat<V>(0));
}

template <class V>
GEMOPS_LANES auto IsZero(V a) {
  return Eq(a, Splat<V>(0));
}

// These two give `a` if it ties or if either is NaN.
template <class V>
GEMOPS_LANES V AtLeast(V a, V least) {
  return IfThenElse(Lt(a, least), least, a);
}

template <class V>
GEMOPS_LANES V AtMost(V a, V greatest) {
  return IfThenElse(Lt(greatest, a), greatest, a);
}

// The polynomial in x that has these coefficients, from the constant one on.
template <FloatLanes V, class... Higher>
GEMOPS_LANES V Polynomial([[maybe_unused]] V x, double constant,
                          Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return Splat<V>(constant);
  } else {
    return MulAdd(Polynomial(x, higher...), x, Splat<V>(constant));
  }
}

// The sum of x^k / (kFirst + k * kStep)!, for factorials up to that of kLast.
template <int kFirst, int kLast, int kStep, FloatLanes V>
GEMOPS_LANES V FactorialSeries([[maybe_unused]] V x) {
  constexpr double kCoefficient = [] {
    double factorial = 1;
    for (int i = 2; i <= kFirst; ++i) factorial *= i;
    return 1 / factorial;
  }();
  if constexpr (kFirst >= kLast) {
    return Splat<V>(kCoefficient);
  } else {
    return MulAdd(FactorialSeries<kFirst + kStep, kLast, kStep>(x), x,
                  Splat<V>(kCoefficient));
  }
}

// ln 2 in two parts, of which the first is short enough to multiply exactly by
// any exponent.
template <FloatLanes V>
constexpr double kLn2Head = kIsFloat32<V> ? 0x1.62e4p-1 : 0x1.62e42fefp-1;
template <FloatLanes V>
constexpr double kLn2Tail =
    kIsFloat32<V> ? 0x1.7f7d1cf79abcap-20 : 0x1.473de6af278edp-34;
