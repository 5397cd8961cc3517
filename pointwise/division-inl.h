// The divisions that round, and what they leave.

template <bool kWantsQuotient, IntegerLanes V>
GEMOPS_LANES DivMod<V> FloorDivMod(V a, V b) {
  const V zero = Splat<V>(0);
  const auto [quotient, remainder] = TruncDivMod(a, b);
  const auto rounded_up =
      AndNot(Eq(remainder, zero), Lt(Xor(remainder, b), zero));
  return {IfThenElse(rounded_up, Sub(quotient, Splat<V>(1)), quotient),
          IfThenElse(rounded_up, Add(remainder, b), remainder)};
}

// Whether `remainder` is not zero and has the other sign than `b`.
template <FloatLanes V>
GEMOPS_LANES auto Opposes(V remainder, V b) {
  return Lt(Mul(remainder, CopySign(Splat<V>(1), b)), Splat<V>(0));
}

// C's fmod, by long division: each step takes off as many bits as a float holds
// exactly. A GPU's own is as fast.
template <FloatLanes V>
GEMOPS_LANES V ExactFmod(V a, V b) {
  using Limits = std::numeric_limits<LaneOf<V>>;
  const V zero = Splat<V>(0);
  const V size = Abs(b);
  V left = Abs(a);
  const auto is_plain = And(
      And(Le(Splat<V>(Limits::min()), size),
          Lt(Add(left, size), Splat<V>(Limits::infinity()))),
      Lt(Sub(Exponent(left), Exponent(size)), Splat<V>(Limits::max_exponent)));
  if (OneLane<V> || !AllOf<V>(is_plain)) return SlowFmod(a, b);

  // Added to a whole number, this leaves its biased form in the lowest bits.
  const V anchor = Splat<V>((uint64_t{1} << (Limits::digits - 1)) +
                            Limits::max_exponent - 1);
  const V reach = Add(Exponent(size), Splat<V>(Limits::digits - 3));
  while (!AllOf<V>(Lt(left, size))) {
    const V excess = Sub(Exponent(left), reach);
    const V step =
        Mul(size, LowBitsAsExponent(
                      Add(IfThenElse(Lt(zero, excess), excess, zero), anchor)));
    left = Fma(Neg(Trunc(Div(left, step))), step, left);
    left = IfThenElse(Lt(left, zero), Add(left, step), left);
  }
  return CopySign(left, a);
}

// The definition, which holds for any operands.
template <bool kWantsQuotient, FloatLanes V>
GEMOPS_RARE_LANES DivMod<V> FloorDivModByFmod(V a, V b) {
  const V zero = Splat<V>(0);
  const V one = Splat<V>(1);
  const V remainder = ExactFmod(a, b);
  const auto rounded_up = Opposes(remainder, b);
  const V floored = IfThenElse(rounded_up, Add(remainder, b), remainder);
  if constexpr (!kWantsQuotient) return {zero, floored};
  const V ratio = Div(a, b);

  // Whole but for two rounding errors, which snapping undoes.
  V rough = Div(Sub(a, remainder), b);
  rough = IfThenElse(rounded_up, Sub(rough, one), rough);
  V quotient = RoundDown(rough);
  quotient = IfThenElse(Lt(Splat<V>(0.5), Sub(rough, quotient)),
                        Add(quotient, one), quotient);
  quotient = IfThenElse(Eq(rough, zero), CopySign(zero, ratio), quotient);
  return {IfThenElse(Eq(b, zero), ratio, quotient), floored};
}

template <bool kWantsQuotient, FloatLanes V>
GEMOPS_LANES DivMod<V> FloorDivMod(V a, V b) {
  // Below this the definition's errors stay under a half, so that it gives the
  // true floor, which can be had without fmod.
  using Limits = std::numeric_limits<LaneOf<V>>;
  constexpr LaneOf<V> kExactBelow = uint64_t{1} << (Limits::digits - 3);
  const V ratio = Div(a, b);
  if (!AllOf<V>(And(Lt(Abs(ratio), Splat<V>(kExactBelow)),
                    Lt(Abs(b), Splat<V>(Limits::infinity()))))) [[unlikely]] {
    return FloorDivModByFmod<kWantsQuotient>(a, b);
  }

  // The floor is one too high where the ratio rounded up to a whole number.
  const V quotient = RoundDown(ratio);
  const V remainder = Fma(Neg(quotient), b, a);
  const auto rounded_up = Opposes(remainder, b);
  const V zero = Splat<V>(0);
  return {IfThenElse(rounded_up, Sub(quotient, Splat<V>(1)), quotient),
          IfThenElse(Eq(remainder, zero), CopySign(zero, a),
                     IfThenElse(rounded_up, Add(remainder, b), remainder))};
}

constexpr MapRules kQuotient = {.dtypes = kNumberDTypes,
                                .tuned = kAnyDType,
                                .unrounded = Unrounded::kNumbersAndSingleB,
                                .divides = true};
constexpr MapRules kLeftOver = {
    .dtypes = kNumberDTypes, .tuned = kAnyDType, .divides = true};

GEMOPS_STEP(TruncatedQuotient, "div_trunc", (a, b), kQuotient) {
  if constexpr (FloatLanes<V>) {
    return Trunc(Div(a, b));
  } else {
    return TruncDivMod(a, b).quotient;
  }
}

GEMOPS_STEP(FlooredQuotient, "div_floor", (a, b), kQuotient) {
  return FloorDivMod<true>(a, b).quotient;
}

GEMOPS_MAP(Remainder, "remainder", (a, b), kLeftOver) {
  return FloorDivMod<false>(a, b).remainder;
}

GEMOPS_MAP(Fmod, "fmod", (a, b), kLeftOver) {
  if constexpr (FloatLanes<V>) {
    return CopySign(FloorDivMod<false>(Abs(a), Abs(b)).remainder, a);
  } else {
    return TruncDivMod(a, b).remainder;
  }
}
