// The smooth activations of most models, and their gradients.

// clang-format off
#include "gemops/ops/math/numbers-inl.h"
#include "gemops/ops/math/exponential-inl.h"
#include "gemops/pointwise/error_function-inl.h"
#include "gemops/pointwise/logistic-inl.h"
// clang-format on

constexpr MapRules kLookedUp = {.dtypes = kFloatDTypes, .looks_up = true};

GEMOPS_MAP(Sigmoid, "sigmoid", (a), kFloatMath) {
  return Logistic<V>(a, Exponential(Neg(Abs(a)))).value;
}

GEMOPS_MAP(SigmoidBackward, "sigmoid_backward", (grad, output), kOfFloats) {
  return Mul(Mul(grad, Sub(Splat<V>(1), output)), output);
}

GEMOPS_MAP(TanhBackward, "tanh_backward", (grad, output), kOfFloats) {
  return Mul(grad, MulAdd(Neg(output), output, Splat<V>(1)));
}

GEMOPS_MAP(Silu, "silu", (a), kLookedUp) {
  return Mul(a, Logistic<V>(a).value);
}

GEMOPS_MAP(SiluBackward, "silu_backward", (grad, a), kLookedUp) {
  const Logistic<V> logistic(a);
  return Mul(grad, MulAdd(a, logistic.Slope(), logistic.value));
}

// The chance that a standard normal variable is below `a`.
template <FloatLanes V>
GEMOPS_LANES V NormalShare(V a) {
  // From there it rounds to 1, and a tail that underflows is slow on CPUs.
  if constexpr (!OneLane<V>) a = AtMost(a, Splat<V>(9));
  const V tail = NormalTail(Abs(a));
  return IfThenElse(Lt(a, Splat<V>(0)), tail, Sub(Splat<V>(1), tail));
}

GEMOPS_STEP(ExactGelu, "gelu", (a), kLookedUp) {
  return Mul(a, NormalShare(a));
}

GEMOPS_STEP(ExactGeluSlope, "gelu_backward", (grad, a), kLookedUp) {
  // The density's factor, 1 / √(2π), is 2 to this power.
  const V log2_peak = Splat<V>(-1.3257480647361594);
  const V density = PowerOfTwo(
      MulAdd(Mul(a, a), Splat<V>(-std::numbers::log2e / 2), log2_peak));
  return Mul(grad, MulAdd(a, density, NormalShare(a)));
}

// The tanh form of gelu is a * logistic(a * (kLinear + kCubic * a²)).
constexpr double kLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kCubic = 0.044715 * kLinear;

GEMOPS_STEP(TanhGelu, "gelu_tanh", (a), kLookedUp) {
  return Mul(a,
             Logistic<V>(Mul(a, Polynomial(Mul(a, a), kLinear, kCubic))).value);
}

GEMOPS_STEP(TanhGeluSlope, "gelu_tanh_backward", (grad, a), kLookedUp) {
  const V square = Mul(a, a);
  const Logistic<V> logistic(Mul(a, Polynomial(square, kLinear, kCubic)));
  return Mul(grad,
             MulAdd(Mul(a, logistic.Slope()),
                    Polynomial(square, kLinear, 3 * kCubic), logistic.value));
}
