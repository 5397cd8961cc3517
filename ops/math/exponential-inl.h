// The exponential, for any op group that builds on it. It needs numbers-inl.h.

// Adding this rounds to a whole number, and leaves that in the lowest bits as a
// biased exponent.
template <FloatLanes V>
constexpr uint64_t kAnchor =
    (uint64_t{3} << (std::numeric_limits<LaneOf<V>>::digits - 2)) +
    std::numeric_limits<LaneOf<V>>::max_exponent - 1;

// e^r - 1, for an `r` within ±ln 2 / 2.
template <FloatLanes V>
GEMOPS_LANES V Growth(V r) {
  return MulAdd(Mul(r, r), FactorialSeries<2, kIsFloat32<V> ? 7 : 13, 1>(r), r);
}

// a = n ln 2 + r, where n is the nearest whole number.
template <FloatLanes V>
struct ReducedByLn2 {
  GEMOPS_LANES explicit ReducedByLn2(V a)
      : anchored(
            MulAdd(a, Splat<V>(std::numbers::log2e), Splat<V>(kAnchor<V>))),
        n(Sub(anchored, Splat<V>(kAnchor<V>))),
        r(MulAdd(n, Splat<V>(-kLn2Tail<V>),
                 MulAdd(n, Splat<V>(-kLn2Head<V>), a))) {}

  V anchored;
  V n;
  V r;
};

// a * 2^n, given n and its sum with the anchor. That power may not be a float,
// but it is the product of two.
template <FloatLanes V>
GEMOPS_LANES V Scaled(V a, V n, V anchored) {
  const V anchor = Splat<V>(kAnchor<V>);
  const V half = MulAdd(n, Splat<V>(0.5), anchor);
  const V rest = Add(Sub(anchored, half), anchor);
  return Mul(Mul(a, LowBitsAsExponent(half)), LowBitsAsExponent(rest));
}

// The same for one float, in fewer instructions.
template <OneLane V>
GEMOPS_LANES V ScaledByBits(V a, V anchored) {
  uint32_t exponents;
  std::memcpy(&exponents, &anchored, sizeof(exponents));
  exponents += std::numeric_limits<float>::max_exponent - 1;
  const uint32_t half = exponents << 22 & 0x7F800000;
  const uint32_t bits[] = {half, (exponents << 23) - half};
  float powers[2];
  std::memcpy(powers, bits, sizeof(powers));
  return a * powers[0] * powers[1];
}

// e^r, or its half.
template <bool kHalved, FloatLanes V>
GEMOPS_LANES V PowerOfRest(const ReducedByLn2<V>& reduced) {
  const V power = Add(Growth(reduced.r), Splat<V>(1));
  return kHalved ? Mul(power, Splat<V>(0.5)) : power;
}

// The same as Scaled() for a vector, without arithmetic whose result is
// denormal. That takes some CPUs a hundred cycles.
template <FloatLanes V>
GEMOPS_LANES V ScaledWithoutUnderflow(V a, V n, V anchored) {
  using Limits = std::numeric_limits<LaneOf<V>>;
  // Counted in the least denormals, a denormal is the whole number in its bits.
  // Adding `least_normal` rounds to that, and leaves it in the lowest bits.
  const V least_normal = Splat<V>(uint64_t{1} << (Limits::digits - 1));
  const V shift = Splat<V>(Limits::digits - Limits::min_exponent);
  const auto is_small = Le(n, Splat<V>(Limits::min_exponent));
  const V count = Scaled(IfThenElse(is_small, a, Splat<V>(0)), Add(n, shift),
                         Add(anchored, shift));
  const auto is_denormal =
      And(is_small, Lt(count, Sub(least_normal, Splat<V>(0.5))));
  const V bits = Xor(Add(count, least_normal), least_normal);
  // It equals 0 if the thread has asked for denormals to be flushed.
  const V denormal = IfThenElse(Lt(Splat<V>(0), bits), bits, Splat<V>(0));
  return IfThenElse(
      is_denormal, denormal,
      Scaled(IfThenElse(is_denormal, Splat<V>(0), a), n, anchored));
}

// e^a; or its half, which is finite for a little longer.
template <bool kHalved = false, FloatLanes V>
GEMOPS_LANES V Exponential(V a) {
  // Past these, the result is 0 or infinity.
  const V least = Splat<V>(kIsFloat32<V> ? -104 : -746);
  const V greatest = Splat<V>(kIsFloat32<V> ? 90 : 711);
  if constexpr (std::is_same_v<V, float>) {
    const ReducedByLn2<V> reduced(MinOrNaN(MaxOrNaN(a, least), greatest));
    return ScaledByBits(PowerOfRest<kHalved>(reduced), reduced.anchored);
  } else if constexpr (OneLane<V>) {
    const ReducedByLn2<V> reduced(AtLeast(AtMost(a, greatest), least));
    return Scaled(PowerOfRest<kHalved>(reduced), reduced.n, reduced.anchored);
  } else {
    // Up to here, the result and its power of two are normal numbers.
    const V usual = Splat<V>(kIsFloat32<V> ? 86 : 707);
    const bool is_usual = AllOf<V>(Le(Abs(a), usual));
    if (!is_usual) [[unlikely]] {
      a = AtLeast(AtMost(a, greatest), least);
    }
    const ReducedByLn2<V> reduced(a);
    const V power = PowerOfRest<kHalved>(reduced);
    if (is_usual) [[likely]] {
      return Mul(power, LowBitsAsExponent(reduced.anchored));
    }
    return ScaledWithoutUnderflow(power, reduced.n, reduced.anchored);
  }
}

// The same within 2 ULP, for which a GPU has an instruction.
template <FloatLanes V>
GEMOPS_LANES V QuickExponential(V a) {
  if constexpr (OneLane<V>) {
    return std::exp(a);
  } else {
    return Exponential(a);
  }
}

// 2^a.
template <FloatLanes V>
GEMOPS_LANES V PowerOfTwo(V a) {
  if constexpr (OneLane<V>) {
    return std::exp2(a);
  } else {
    const auto vanishes = Lt(a, Splat<V>(kIsFloat32<V> ? -150 : -1075));
    a = IfThenElse(vanishes, Splat<V>(0),
                   AtMost(a, Splat<V>(kIsFloat32<V> ? 128 : 1024)));
    const V anchored = Add(a, Splat<V>(kAnchor<V>));
    const V n = Sub(anchored, Splat<V>(kAnchor<V>));
    const V growth = Growth(Mul(Sub(a, n), Splat<V>(std::numbers::ln2)));
    return IfThenElse(vanishes, Splat<V>(0),
                      Scaled(Add(growth, Splat<V>(1)), n, anchored));
  }
}

// e^a - 1, as accurate near 0 as elsewhere, for an `a` within ±80 or NaN.
template <FloatLanes V>
GEMOPS_LANES V ExponentialLessOne(V a) {
  const ReducedByLn2<V> reduced(a);
  const V scale = LowBitsAsExponent(reduced.anchored);
  return MulAdd(Growth(reduced.r), scale, Sub(scale, Splat<V>(1)));
}
