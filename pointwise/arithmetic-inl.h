// Everyday arithmetic, which programs use in every dtype.

constexpr MapRules kSigned = {.dtypes = kNumberDTypes,
                              .tuned = kAnyDType,
                              .keeps_dtype = true,
                              .cheap = true};

GEMOPS_STEP(Addition, "add", (a, b),
            {.tuned = kAnyDType,
             .unrounded = Unrounded::kNumbers,
             .algebra = Algebra::kAdd,
             .cheap = true}) {
  return Add(a, b);
}

GEMOPS_STEP(Difference, "sub", (a, b),
            {.dtypes = kNumberDTypes,
             .tuned = kAnyDType,
             .unrounded = Unrounded::kNumbers,
             .refuses_bools = true,
             .algebra = Algebra::kSubtract,
             .cheap = true}) {
  return Sub(a, b);
}

GEMOPS_STEP(ScaledAddition, "add_scaled", (a, b, alpha),
            {.tuned = kAnyDType,
             .unrounded = Unrounded::kNumbers,
             .parameters = 1,
             .strict_parameters = true,
             .cheap = true}) {
  if constexpr (FloatLanes<V>) {
    return Fma(alpha, b, a);
  } else {
    return Add(a, Mul(alpha, b));
  }
}

GEMOPS_MAP(Mul, "mul", (a, b),
           {.tuned = kAnyDType,
            .unrounded = Unrounded::kNumbersAndSingleB,
            .algebra = Algebra::kMultiply,
            .cheap = true}) {
  return Mul(a, b);
}

GEMOPS_STEP(TrueQuotient, "div", (a, b),
            {.dtypes = kFloatDTypes,
             .ints_become_floats = true,
             .tuned = kAnyDType,
             .unrounded = Unrounded::kNumbersAndSingleB,
             .algebra = Algebra::kDivide,
             .cheap = true}) {
  return Div(a, b);
}

GEMOPS_MAP(Maximum, "maximum", (a, b), {.tuned = kAnyDType, .cheap = true}) {
  return IfThenElse(AndNot(Le(b, a), Eq(a, a)), b, a);
}

GEMOPS_MAP(Minimum, "minimum", (a, b), {.tuned = kAnyDType, .cheap = true}) {
  return IfThenElse(AndNot(Le(a, b), Eq(a, a)), b, a);
}

GEMOPS_MAP(Neg, "neg", (a), kSigned) {
  if constexpr (FloatLanes<V>) {
    return Neg(a);
  } else {
    return Sub(Splat<V>(0), a);
  }
}

GEMOPS_MAP(Abs, "abs", (a), kSigned) {
  if constexpr (FloatLanes<V>) {
    return Abs(a);
  } else {
    const V zero = Splat<V>(0);
    return IfThenElse(Lt(a, zero), Sub(zero, a), a);
  }
}
