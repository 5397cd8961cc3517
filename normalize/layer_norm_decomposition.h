// Layer norm and RMS norm as steps that a fused kernel can share with their
// neighbours; see softmax_decomposition.h. The ops' own kernels are in
// layer_norm-inl.h.
//
// Each row is first multiplied by SafeScale(), a power of two, so that no sum
// of its squares overflows.

#ifndef GEMOPS_NORMALIZE_LAYER_NORM_DECOMPOSITION_H_
#define GEMOPS_NORMALIZE_LAYER_NORM_DECOMPOSITION_H_

namespace gemops::normalize {

template <class Expr>
struct Standardized {
  Expr values;
  Expr rstd;
};

// `deviations` have been multiplied by `scale`, and `variance` is the mean of
// their squares.
template <class Expr>
Standardized<Expr> Standardize(const Expr& deviations, const Expr& variance,
                               const Expr& scale, const Expr& epsilon) {
  // Where the variance is 0, epsilon is all there is, and would underflow if it
  // were scaled.
  const Expr unit = Where(Eq(variance, 0), 1, scale);
  const Expr inverse = Rsqrt(variance + unit * epsilon * unit);
  return {deviations * inverse, inverse * unit};
}

// Either of `weight` and `bias` may be left out.
template <class Expr>
Expr ScaleAndShift(Expr a, const Expr& weight, const Expr& bias) {
  if (IsGiven(weight)) a = a * weight;
  return IsGiven(bias) ? a + bias : a;
}

// Gives {result, mean, rstd}. The second pass measures deviations from the
// first one's mean, and corrects that mean by theirs, so nothing cancels under
// a large mean.
template <class Expr>
Expr DecomposeLayerNorm(const Expr& a, const Expr& dims, const Expr& weight,
                        const Expr& bias, const Expr& epsilon) {
  const Expr wide = Widen(a);
  const Expr scale = SafeScale(a, dims);
  const Expr scaled = wide * scale;
  // This sum cannot overflow, so it shares the pass that finds the scale.
  const Expr pivot = Mean(wide * 0x1p-32, dims, true) * (scale * 0x1p32);
  const Expr deviations = scaled - pivot;
  const Expr correction = Mean(deviations, dims, true);
  const Expr variance = Maximum(
      Mean(deviations * deviations, dims, true) - correction * correction, 0);
  const auto [values, rstd] =
      Standardize(deviations - correction, variance, scale, epsilon);
  // An infinite pivot makes the correction NaN, and is itself the mean.
  const Expr mean =
      Where(Eq(correction, correction), pivot + correction, pivot) / scale;
  return {Cast(ScaleAndShift(values, weight, bias), a), mean, rstd};
}

// Gives {result, rstd}.
template <class Expr>
Expr DecomposeRmsNorm(const Expr& a, const Expr& dims, const Expr& weight,
                      const Expr& epsilon) {
  const Expr wide = Widen(a);
  const Expr scale = SafeScale(a, dims);
  const Expr scaled = wide * scale;
  const auto [values, rstd] =
      Standardize(scaled, Mean(scaled * scaled, dims, true), scale, epsilon);
  return {Cast(ScaleAndShift(values, weight, Expr()), a), rstd};
}

// Gives the gradients of `a`, the weight and the bias, for a norm along the
// last dim. `others` are the dims before it. RMS norm has no `mean`.
template <class Expr>
Expr DecomposeLayerNormBackward(const Expr& grad, const Expr& a,
                                const Expr& others, const Expr& mean,
                                const Expr& rstd, const Expr& weight,
                                const Expr& bias) {
  const Expr wide = Widen(grad);
  // The difference of two halves cannot overflow.
  const Expr standard = IsGiven(mean)
                            ? (Widen(a) * 0.5 - mean * 0.5) * (rstd * 2)
                            : Widen(a) * rstd;
  const Expr slope = IsGiven(weight) ? wide * weight : wide;
  Expr rest = slope - standard * Mean(slope * standard, -1, true);
  if (IsGiven(mean)) rest = rest - Mean(slope, -1, true);
  return {Cast(rest * rstd, a),
          Cast(Sum(wide * standard, others), IsGiven(weight) ? weight : a),
          Cast(Sum(wide, others), IsGiven(bias) ? bias : a)};
}

}  // namespace gemops::normalize

#endif  // GEMOPS_NORMALIZE_LAYER_NORM_DECOMPOSITION_H_
