// The activations that round off a rectifier's corner, and their gradients.

// clang-format off
#include "gemops/ops/math/numbers-inl.h"
#include "gemops/ops/math/exponential-inl.h"
#include "gemops/ops/math/logarithm-inl.h"
#include "gemops/pointwise/logistic-inl.h"
// clang-format on

template <int kParameters>
constexpr MapRules kSoft = {
    .dtypes = kFloatDTypes, .heavy = true, .parameters = kParameters};

GEMOPS_MAP(Softplus, "softplus", (a, beta, threshold), kSoft<2>) {
  const V scaled = Mul(a, beta);
  return IfThenElse(Lt(threshold, scaled), a,
                    Div(LogarithmOfOnePlus(QuickExponential(scaled)), beta));
}

GEMOPS_MAP(SoftplusBackward, "softplus_backward", (grad, a, beta, threshold),
           kSoft<2>) {
  const V scaled = Mul(a, beta);
  return IfThenElse(Lt(threshold, scaled), grad,
                    Mul(grad, Logistic<V>(scaled).value));
}

GEMOPS_MAP(Elu, "elu", (a, alpha, scale, input_scale), kSoft<3>) {
  const V exponent = Mul(a, input_scale);
  const V far = Splat<V>(80);
  V growth = CopySign(
      ExponentialLessOne(AtMost(AtLeast(exponent, Neg(far)), far)), exponent);
  const auto is_positive = Lt(Splat<V>(0), a);
  if (!AllOf<V>(Or(is_positive, Le(exponent, far)))) [[unlikely]] {
    growth = IfThenElse(Le(exponent, far), growth, Exponential(exponent));
  }
  return IfThenElse(is_positive, Mul(a, scale), Mul(growth, Mul(alpha, scale)));
}

GEMOPS_STEP(EluSlope, "elu_backward", (grad, a, alpha, scale, input_scale),
            kSoft<3>) {
  const V below = Mul(Mul(Mul(grad, input_scale), Mul(alpha, scale)),
                      QuickExponential(Mul(a, input_scale)));
  return IfThenElse(Le(a, Splat<V>(0)), below, Mul(grad, scale));
}

GEMOPS_STEP(EluSlopeByResult, "elu_backward_by_result",
            (grad, result, alpha, scale, input_scale), kSoft<3>) {
  const V below = Mul(Mul(grad, input_scale), Add(result, Mul(alpha, scale)));
  return IfThenElse(Le(result, Splat<V>(0)), below, Mul(grad, scale));
}

// tanh(softplus(a)), given e^a.
template <FloatLanes V>
GEMOPS_LANES V MishGate(V power) {
  const V growth = Mul(power, Add(power, Splat<V>(2)));
  return QuickDiv(growth, Add(growth, Splat<V>(2)));
}

GEMOPS_MAP(Mish, "mish", (a), kSoft<0>) {
  // From 40 on, the gate rounds to 1.
  return Mul(a, MishGate(QuickExponential(AtMost(a, Splat<V>(40)))));
}

GEMOPS_MAP(MishBackward, "mish_backward", (grad, a), kSoft<0>) {
  const V one = Splat<V>(1);
  const V power = QuickExponential(AtMost(a, Splat<V>(40)));
  const V gate = MishGate(power);
  const V inner = Mul(a, QuickDiv(power, Add(power, one)));
  return Mul(grad, MulAdd(inner, MulAdd(Neg(gate), gate, one), gate));
}
