// The activations that are made of straight pieces, and their gradients.

#include "gemops/ops/math/numbers-inl.h"

GEMOPS_MAP(Relu, "relu", (a), {.dtypes = kNumberDTypes, .keeps_dtype = true}) {
  return AtLeast(a, Splat<V>(0));
}

GEMOPS_MAP(Threshold, "threshold", (a, threshold, value),
           {.dtypes = kNumberDTypes, .parameters = 2}) {
  return IfThenElse(Le(a, threshold), value, a);
}

GEMOPS_MAP(ThresholdBackward, "threshold_backward", (grad, a, threshold),
           {.dtypes = kNumberDTypes,
            .parameters = 1,
            .order = Order::kByEachBackward}) {
  return IfThenElse(Le(a, threshold), Splat<V>(0), grad);
}

GEMOPS_MAP(LeakyRelu, "leaky_relu", (a, negative_slope),
           {.dtypes = kFloatDTypes, .parameters = 1}) {
  return IfThenElse(Lt(Splat<V>(0), a), a, Mul(a, negative_slope));
}

GEMOPS_STEP(LeakyReluSlope, "leaky_relu_backward", (grad, a, negative_slope),
            {.dtypes = kFloatDTypes,
             .parameters = 1,
             .order = Order::kByEachBackward}) {
  return IfThenElse(Lt(Splat<V>(0), a), grad, Mul(grad, negative_slope));
}

GEMOPS_MAP(HardtanhBackward, "hardtanh_backward", (grad, a, min_val, max_val),
           {.dtypes = kFloatDTypes, .parameters = 2}) {
  return IfThenElse(Or(Le(a, min_val), Le(max_val, a)), Splat<V>(0), grad);
}

// From 0 at -3 to 6 at 3.
template <FloatLanes V>
GEMOPS_LANES V Ramp(V a) {
  return AtMost(AtLeast(Add(a, Splat<V>(3)), Splat<V>(0)), Splat<V>(6));
}

GEMOPS_MAP(Hardsigmoid, "hardsigmoid", (a), kOfFloats) {
  return QuickDiv(Ramp(a), Splat<V>(6));
}

GEMOPS_MAP(HardsigmoidBackward, "hardsigmoid_backward", (grad, a), kOfFloats) {
  return IfThenElse(Lt(Abs(a), Splat<V>(3)), Mul(grad, Splat<V>(1.0 / 6)),
                    Splat<V>(0));
}

GEMOPS_MAP(Hardswish, "hardswish", (a), kOfFloats) {
  return Mul(a, QuickDiv(Ramp(a), Splat<V>(6)));
}

GEMOPS_MAP(HardswishBackward, "hardswish_backward", (grad, a), kOfFloats) {
  const V slope = Add(QuickDiv(a, Splat<V>(3)), Splat<V>(0.5));
  return IfThenElse(Le(a, Splat<V>(-3)), Splat<V>(0),
                    IfThenElse(Lt(a, Splat<V>(3)), Mul(grad, slope), grad));
}

inline constexpr MapRules kOfLikeFloats = {.dtypes = kFloatDTypes,
                                           .refuses_mixtures = true};

GEMOPS_MAP(Prelu, "_prelu_kernel", (a, weight), kOfLikeFloats) {
  return IfThenElse(Lt(Splat<V>(0), a), a, Mul(weight, a));
}

GEMOPS_STEP_PAIR(PreluSlopes, "_prelu_kernel_backward", (a, weight, grad),
                 kOfLikeFloats) {
  const auto is_positive = Lt(Splat<V>(0), a);
  return {IfThenElse(is_positive, grad, Mul(weight, grad)),
          IfThenElse(is_positive, Splat<V>(0), Mul(a, grad))};
}
