// Powers: of any exponent, and of those that have a shorter way.

// clang-format off
#include "gemops/ops/math/numbers-inl.h"
#include "gemops/ops/math/exponential-inl.h"
#include "gemops/ops/math/logarithm-inl.h"
// clang-format on

// A sum and what it rounds off, where `large` is no smaller or is 0.
template <FloatLanes V>
GEMOPS_LANES Pair<V> LongSum(V large, V small) {
  const V sum = Add(large, small);
  return {sum, Add(Sub(large, sum), small)};
}

// ln(a) as the sum of two floats, good to 10 bits more than one holds, since an
// exponent multiplies its error.
template <FloatLanes V>
GEMOPS_LANES Pair<V> LongLogarithm(V a) {
  const ReducedBy2<V> reduced(a);
  const V f = reduced.f;
  const V reciprocal = Div(Splat<V>(1), Add(f, Splat<V>(2)));
  const V s = Mul(f, reciprocal);
  const V s_tail = Mul(Fma(Neg(s), f, Fma(s, Splat<V>(-2), f)), reciprocal);

  // Of the series, 2s + 2s³/3 needs the extra bits.
  const V square = Mul(s, s);
  const V cube = Mul(square, s);
  const V cube_tail =
      MulAdd(Fma(s, s, Neg(square)), s, Fma(square, s, Neg(cube)));
  const V two_thirds = Splat<V>(2.0 / 3);
  const V second = Mul(cube, two_thirds);
  const V later =
      MulAdd(ReducedBy2<V>::template Series<5, kIsFloat32<V> ? 13 : 25>(square),
             square,
             Splat<V>(kIsFloat32<V> ? -0x1.555556p-26 : 0x1.5555555555555p-55));
  V tail =
      MulAdd(cube, later,
             MulAdd(cube_tail, two_thirds, Fma(cube, two_thirds, Neg(second))));
  tail = MulAdd(Add(s_tail, s_tail), Add(square, Splat<V>(1)), tail);
  tail = MulAdd(reduced.n, Splat<V>(kLn2Tail<V>), tail);

  const Pair<V> rest = LongSum(Add(s, s), second);
  const Pair<V> whole =
      LongSum(Mul(reduced.n, Splat<V>(kLn2Head<V>)), rest.first);
  return LongSum(whole.first, Add(Add(tail, rest.second), whole.second));
}

// C's pow, for vectors.
template <FloatLanes V>
GEMOPS_LANES V FloatPower(V a, V b) {
  const V size = Abs(a);
  const auto [head, tail] = LongLogarithm(size);
  const V product = Mul(WithEdgesOfLog(size, head), b);
  const V lost = MulAdd(tail, b, Fma(head, b, Neg(product)));
  // Beyond this, the result is 0 or infinity.
  const V far = Splat<V>(kIsFloat32<V> ? 105 : 747);
  const ReducedByLn2<V> reduced(AtMost(AtLeast(product, Neg(far)), far));
  const V r =
      Add(reduced.r, IfThenElse(Lt(Abs(product), far), lost, Splat<V>(0)));
  V power = Scaled(Add(Growth(r), Splat<V>(1)), reduced.n, reduced.anchored);

  const V half = Mul(b, Splat<V>(0.5));
  const auto is_whole = Eq(Trunc(b), b);
  const auto is_one = Or(Or(IsZero(b), Eq(a, Splat<V>(1))),
                         And(is_whole, Eq(size, Splat<V>(1))));
  power = IfThenElse(is_one, Splat<V>(1), power);
  power = IfThenElse(AndNot(Eq(Trunc(half), half), is_whole),
                     CopySign(power, a), power);
  const auto has_no_root =
      AndNot(is_whole, And(Lt(a, Splat<V>(0)), Lt(size, Infinity<V>())));
  return IfThenElse(has_no_root, NotANumber<V>(), power);
}

// It wraps. With a negative exponent, only 1 and -1 do not give 0.
template <IntegerLanes V>
GEMOPS_LANES V IntegerPower(V a, V b) {
  const V zero = Splat<V>(0);
  const V one = Splat<V>(1);
  const auto inverts = Lt(b, zero);
  const auto is_unit = Or(Eq(a, one), Eq(a, Sub(zero, one)));
  V power = OneIf<V>(Or(Not(inverts), is_unit));
  for (b = IfThenElse(inverts, And(b, one), b); !AllOf<V>(IsZero(b));
       b = Shr(b, one), a = Mul(a, a)) {
    power = IfThenElse(IsZero(And(b, one)), power, Mul(power, a));
  }
  return power;
}

template <class V>
GEMOPS_LANES V AnyPower(V a, V b) {
  if constexpr (IntegerLanes<V>) {
    return IntegerPower(a, b);
  } else if constexpr (OneLane<V>) {
    return std::pow(a, b);
  } else {
    return FloatPower(a, b);
  }
}

GEMOPS_STEP(Power, "pow", (a, b),
            {.dtypes = kNumberDTypes,
             .heavy = true,
             .unrounded = Unrounded::kNumbers}) {
  return AnyPower(a, b);
}

GEMOPS_STEP(FixedPower, "pow_number", (a, b),
            {.dtypes = kNumberDTypes, .heavy = true, .parameters = 1}) {
  return AnyPower(a, b);
}

GEMOPS_STEP(FirstPower, "first_power", (a), {.dtypes = kNumberDTypes}) {
  return a;
}

GEMOPS_STEP(Square, "square", (a), {.dtypes = kNumberDTypes}) {
  return Mul(a, a);
}

GEMOPS_STEP(Cube, "cube", (a), {.dtypes = kNumberDTypes}) {
  return Mul(Mul(a, a), a);
}

GEMOPS_STEP(InverseSquare, "inverse_square", (a), kFloatMath) {
  return Div(Splat<V>(1), Mul(a, a));
}
