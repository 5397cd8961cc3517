// The loss of each element, and its gradient. `scale` takes in the reduction.

#include "gemops/ops/math/numbers-inl.h"

template <int kParameters>
constexpr MapRules kLoss = {.dtypes = kFloatDTypes, .parameters = kParameters};

template <int kParameters>
constexpr MapRules kSlope = {.dtypes = kFloatDTypes,
                             .parameters = kParameters,
                             .refuses_mixtures = true,
                             .order = Order::kRowMajor};

GEMOPS_STEP(SquaredError, "mse_loss", (input, target), kLoss<0>) {
  const V error = Sub(input, target);
  return Mul(error, error);
}

GEMOPS_STEP(SquaredErrorSlope, "mse_loss_backward",
            (input, target, grad, scale), kSlope<1>) {
  return Mul(Mul(Add(scale, scale), Sub(input, target)), grad);
}

GEMOPS_STEP(HuberError, "huber_loss", (input, target, delta),
            {.dtypes = kFloatDTypes,
             .parameters = 1,
             .refuses_mixtures = true,
             .order = Order::kLikeFirst}) {
  const V half = Splat<V>(0.5);
  const V size = Abs(Sub(input, target));
  return IfThenElse(Lt(size, delta), Mul(Mul(half, size), size),
                    Mul(delta, Sub(size, Mul(half, delta))));
}

GEMOPS_STEP(HuberErrorSlope, "huber_loss_backward",
            (input, target, grad, scale, delta), kSlope<2>) {
  const V error = Sub(input, target);
  return Mul(Mul(scale, AtMost(AtLeast(error, Neg(delta)), delta)), grad);
}

GEMOPS_STEP(SmoothError, "smooth_l1_loss", (input, target, beta), kLoss<1>) {
  const V half = Splat<V>(0.5);
  const V size = Abs(Sub(input, target));
  return IfThenElse(Lt(size, beta), Div(Mul(Mul(half, size), size), beta),
                    Sub(size, Mul(half, beta)));
}

GEMOPS_STEP(SmoothErrorSlope, "smooth_l1_loss_backward",
            (input, target, grad, scale, beta), kSlope<2>) {
  const V error = Sub(input, target);
  const V slope =
      IfThenElse(Le(error, Neg(beta)), Splat<V>(-1),
                 IfThenElse(Le(beta, error), Splat<V>(1), Div(error, beta)));
  return Mul(Mul(scale, slope), grad);
}
