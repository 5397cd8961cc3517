// The error function and its kin.

// clang-format off
#include "gemops/ops/math/numbers-inl.h"
#include "gemops/ops/math/exponential-inl.h"
#include "gemops/ops/math/logarithm-inl.h"
#include "gemops/pointwise/error_function-inl.h"
// clang-format on

GEMOPS_MAP(Erf, "erf", (a), kHeavyFloatMath) { return ErrorFunction(a); }

GEMOPS_MAP(Erfc, "erfc", (a), kHeavyFloatMath) { return ErrorComplement(a); }

GEMOPS_MAP(Erfinv, "erfinv", (a), kHeavyFloatMath) {
  if constexpr (OneLane<V>) {
    return erfinv(a);
  } else {
    const V one = Splat<V>(1);
    const V size = Abs(a);
    const V half_root_pi = Splat<V>(0.5 / std::numbers::inv_sqrtpi);
    // Winitzki's closed form is within 0.2%, but cancels near 0.
    constexpr double kShape = 0.147;
    const V logarithm = Logarithm(Mul(Sub(one, size), Add(one, size)));
    const V middle = MulAdd(logarithm, Splat<V>(0.5),
                            Splat<V>(2 * std::numbers::inv_pi / kShape));
    const V root =
        Sqrt(MulAdd(middle, middle, Mul(logarithm, Splat<V>(-1 / kShape))));
    V guess = IfThenElse(Lt(size, Splat<V>(0.0625)), Mul(size, half_root_pi),
                         Sqrt(Sub(root, middle)));
    // Each step follows the inverse's Taylor series to the fourth power, and so
    // multiplies the digits by five.
    for (int step = 0; step < (kIsFloat32<V> ? 1 : 2); ++step) {
      const V miss =
          IfThenElse(Lt(size, Splat<V>(0.625)), Sub(size, ErrorFunction(guess)),
                     Sub(ErrorTail(guess), Sub(one, size)));
      const V square = Mul(guess, guess);
      const V move = Mul(Mul(miss, half_root_pi), Exponential(square));
      const V third = Polynomial(square, 1.0 / 3, 4.0 / 3);
      const V fourth = Mul(guess, Polynomial(square, 7.0 / 6, 2));
      const V higher = MulAdd(MulAdd(fourth, move, third), move, guess);
      guess = Add(guess, MulAdd(Mul(higher, move), move, move));
    }
    return CopySign(IfThenElse(Eq(size, one), Infinity<V>(), guess), a);
  }
}
