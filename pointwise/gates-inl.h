// The gated linear unit and the log of the sigmoid, which have two results in
// one direction or the other.

// clang-format off
#include "gemops/ops/math/numbers-inl.h"
#include "gemops/ops/math/exponential-inl.h"
#include "gemops/ops/math/logarithm-inl.h"
#include "gemops/pointwise/logistic-inl.h"
#include "gemops/pointwise/log_sigmoid-inl.h"
// clang-format on

GEMOPS_STEP(Gated, "glu", (a, gate), kOfFloats) {
  return Mul(a, Logistic<V>(gate).value);
}

GEMOPS_STEP_PAIR(GatedSlopes, "glu_backward", (grad, a, gate), kOfFloats) {
  const Logistic<V> logistic(gate);
  return {Mul(grad, logistic.value), Mul(Mul(grad, a), logistic.Slope())};
}

GEMOPS_STEP(LogOfSigmoid, "log_sigmoid", (a),
            {.dtypes = kFloatDTypes,
             .heavy = true,
             .order = Order::kLikeFirst}) {
  return LogSigmoidAndDecay(a).first;
}

// PyTorch's CPU keeps e^-|a| for its own backward pass.
GEMOPS_STEP_PAIR(LogOfSigmoidAndDecay, "log_sigmoid_and_decay", (a),
                 {.dtypes = kFloatDTypes,
                  .heavy = true,
                  .order = Order::kRowMajor}) {
  return LogSigmoidAndDecay(a);
}

GEMOPS_STEP(LogOfSigmoidSlope, "log_sigmoid_backward", (grad, a),
            {.dtypes = kFloatDTypes,
             .heavy = true,
             .order = Order::kLikeFirst}) {
  return Mul(grad, Logistic<V>(Neg(a)).value);
}
