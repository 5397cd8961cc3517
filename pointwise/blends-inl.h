// Ops of three operands, which optimizers are made of.

// From the nearer end, so that both ends are exact.
GEMOPS_MAP(Lerp, "lerp", (a, b, weight),
           {.dtypes = kFloatDTypes,
            .unrounded = Unrounded::kNumbers,
            .refuses_mixtures = true}) {
  const auto is_near_a = Lt(Abs(weight), Splat<V>(0.5));
  return Fma(IfThenElse(is_near_a, weight, Sub(weight, Splat<V>(1))), Sub(b, a),
             IfThenElse(is_near_a, a, b));
}

GEMOPS_MAP(Addcmul, "addcmul", (a, b, c, value),
           {.dtypes = kNumberDTypes, .parameters = 1}) {
  if constexpr (FloatLanes<V>) {
    return Fma(Mul(value, b), c, a);
  } else {
    return Add(a, Mul(Mul(value, b), c));
  }
}

GEMOPS_MAP(Addcdiv, "addcdiv", (a, b, c, value),
           {.dtypes = kFloatDTypes, .parameters = 1}) {
  return Add(a, Div(Mul(value, b), c));
}
