// The loss of each element, and its gradient. `scale` takes in the reduction.

// clang-format off
#include "gemops/ops/math/numbers-inl.h"
#include "gemops/ops/math/exponential-inl.h"
#include "gemops/ops/math/logarithm-inl.h"
#include "gemops/pointwise/log_sigmoid-inl.h"
// clang-format on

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

GEMOPS_STEP(BinaryEntropy, "binary_cross_entropy", (input, target, weight),
            {.dtypes = kFloatDTypes,
             .heavy = true,
             .takes_probabilities = true,
             .refuses_mixtures = true,
             .order = Order::kLikeFirst}) {
  const V least = Splat<V>(-100);
  const V of_yes = AtLeast(Logarithm(input), least);
  const V of_no = AtLeast(LogarithmOfOnePlus(Neg(input)), least);
  return Mul(Sub(Mul(Sub(target, Splat<V>(1)), of_no), Mul(target, of_yes)),
             weight);
}

GEMOPS_STEP(BinaryEntropySlope, "binary_cross_entropy_backward",
            (input, target, grad, weight, scale),
            {.dtypes = kFloatDTypes,
             .parameters = 1,
             .refuses_mixtures = true,
             .order = Order::kLikeFirst}) {
  const V variance =
      AtLeast(Mul(Sub(Splat<V>(1), input), input), Splat<V>(1e-12F));
  return Mul(Mul(Div(Mul(grad, Sub(input, target)), variance), weight), scale);
}

// The target comes first, since PyTorch's result has its layout.
GEMOPS_STEP(LogitEntropy, "binary_cross_entropy_with_logits",
            (target, input, weight, pos_weight),
            {.dtypes = kFloatDTypes,
             .heavy = true,
             .refuses_mixtures = true,
             .order = Order::kLikeFirst}) {
  const V one = Splat<V>(1);
  const V factor = Add(Mul(Sub(pos_weight, one), target), one);
  return Mul(Sub(Mul(Sub(one, target), input),
                 Mul(LogSigmoidAndDecay(input).first, factor)),
             weight);
}
