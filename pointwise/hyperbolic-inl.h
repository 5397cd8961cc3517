// The hyperbolic functions and their inverses, but for tanh.

// clang-format off
#include "gemops/ops/math/numbers-inl.h"
#include "gemops/ops/math/exponential-inl.h"
#include "gemops/ops/math/logarithm-inl.h"
// clang-format on

// ln(1 + small), or where `size` is so large that it is all that counts,
// ln(2 size).
template <FloatLanes V>
GEMOPS_LANES V AreaOf(V size, V small) {
  const auto is_large = Lt(Splat<V>(0x1p54), size);
  return Add(LogarithmOfOnePlus(IfThenElse(is_large, size, small)),
             IfThenElse(is_large, Splat<V>(std::numbers::ln2), Splat<V>(0)));
}

GEMOPS_MAP(Sinh, "sinh", (a), kHeavyFloatMath) {
  const V far = Splat<V>(40);  // From here on, e^-a is lost.
  const V growth = ExponentialLessOne(AtMost(Abs(a), far));
  V size = Add(growth, QuickDiv(growth, Add(growth, Splat<V>(1))));
  size = Mul(size, Splat<V>(0.5));
  if (!AllOf<V>(Le(Abs(a), far))) {
    size = IfThenElse(Le(Abs(a), far), size,
                      Exponential</*kHalved=*/true>(Abs(a)));
  }
  return CopySign(size, a);
}

GEMOPS_MAP(Cosh, "cosh", (a), kHeavyFloatMath) {
  const V half = Exponential</*kHalved=*/true>(Abs(a));
  const V whole = AtMost(Add(half, half), Splat<V>(0x1p100));
  return Add(half, QuickDiv(Splat<V>(0.5), whole));
}

GEMOPS_MAP(Asinh, "asinh", (a), kHeavyFloatMath) {
  if constexpr (OneLane<V>) {
    return std::asinh(a);
  } else {
    const V one = Splat<V>(1);
    const V size = Abs(a);
    const V share = Div(size, Add(Sqrt(MulAdd(size, size, one)), one));
    return CopySign(AreaOf(size, MulAdd(size, share, size)), a);
  }
}

GEMOPS_MAP(Acosh, "acosh", (a), kHeavyFloatMath) {
  const V excess = Sub(a, Splat<V>(1));
  const V root = Sqrt(MulAdd(excess, excess, Add(excess, excess)));
  return IfThenElse(Lt(a, Splat<V>(1)), NotANumber<V>(),
                    AreaOf(a, Add(excess, root)));
}

GEMOPS_MAP(Atanh, "atanh", (a), kHeavyFloatMath) {
  const V size = Abs(a);
  const V odds = Div(Add(size, size), Sub(Splat<V>(1), size));
  return CopySign(Mul(LogarithmOfOnePlus(odds), Splat<V>(0.5)), a);
}
