// Ops that take a float apart.

GEMOPS_MAP_PAIR(Frexp, "frexp", (a),
                {.dtypes = kFloatDTypes,
                 .keeps_dtype = true,
                 .casts_down = true,
                 .second_is_int32 = true,
                 .order = Order::kLikeFirst}) {
  using Limits = std::numeric_limits<LaneOf<V>>;
  const V zero = Splat<V>(0);
  const V size = Abs(a);
  const auto has_parts = And(Lt(zero, size), Le(size, Splat<V>(Limits::max())));
  const auto is_denormal = Lt(size, Splat<V>(Limits::min()));
  const V normal = IfThenElse(is_denormal, Mul(a, Splat<V>(0x1p54)), a);
  const V shift = IfThenElse(is_denormal, Splat<V>(1 - 54), Splat<V>(1));
  return {IfThenElse(has_parts, Mul(Significand(normal), Splat<V>(0.5)), a),
          IfThenElse(has_parts, Add(Exponent(normal), shift), zero)};
}
