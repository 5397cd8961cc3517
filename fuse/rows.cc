#include "gemops/fuse/rows.h"

#include <numbers>

#include "gemops/fuse/recording.h"

namespace gemops::fuse {
namespace {

// Unlike amax, it takes an empty row.
Expr Peak(const Expr& a, const Expr& dims) {
  return Apply("peak", {a, dims, true});
}

Expr BelowPeak(const Expr& a, const Expr& dim) {
  const Expr wide = Widen(a);
  return wide - Peak(wide, dim);
}

struct Standardized {
  Expr values;
  Expr rstd;
};

// Of deviations whose mean square is `variance`, both times `scale`.
Standardized Standardize(const Expr& away, const Expr& variance,
                         const Expr& scale, const Expr& epsilon) {
  // Without a spread, a scaled epsilon would be all there is, and underflow.
  const Expr unit = Where(Eq(variance, 0), 1, scale);
  const Expr inverse = Rsqrt(variance + unit * epsilon * unit);
  return {away * inverse, inverse * unit};
}

Expr Affine(Expr a, const Expr& weight, const Expr& bias) {
  const auto is_given = [](const Expr& e) {
    return !e.term()->is_literal() || e.term()->literal.index() != 0;
  };
  if (is_given(weight)) a = a * weight;
  return is_given(bias) ? a + bias : a;
}

// The second pass also corrects the mean, so nothing cancels under a large one.
Expr LayerNormSteps(const Expr& a, const Expr& dims, const Expr& weight,
                    const Expr& bias, const Expr& epsilon) {
  const Expr wide = Widen(a);
  const Expr scale = Apply("safe_scale", {a, dims});
  const Expr scaled = wide * scale;
  const Expr pivot = Mean(scaled, dims, true);
  const Expr away = scaled - pivot;
  const Expr offset = Mean(away, dims, true);
  const Expr variance =
      Maximum(Mean(away * away, dims, true) - offset * offset, 0);
  const auto [values, rstd] =
      Standardize(away - offset, variance, scale, epsilon);
  const Expr mean = Where(Eq(offset, offset), pivot + offset, pivot) / scale;
  return {Cast(Affine(values, weight, bias), a), mean, rstd};
}

Expr RmsNormSteps(const Expr& a, const Expr& dims, const Expr& weight,
                  const Expr& epsilon) {
  const Expr wide = Widen(a);
  const Expr scale = Apply("safe_scale", {a, dims});
  const Expr scaled = wide * scale;
  const auto [values, rstd] =
      Standardize(scaled, Mean(scaled * scaled, dims, true), scale, epsilon);
  return {Cast(Affine(values, weight, {}), a), rstd};
}

}  // namespace

std::optional<Expr> SpellOutRowOp(std::string_view op,
                                  const std::vector<Expr>& arguments) {
  const std::vector<Expr>& a = arguments;
  if (op == "softmax" && a.size() == 2) {
    const Expr share = Exp(BelowPeak(a[0], a[1]));
    return Cast(share * Apply("reciprocal", {Sum(share, a[1], true)}), a[0]);
  }
  if (op == "log_softmax" && a.size() == 2) {
    const Expr below = BelowPeak(a[0], a[1]);
    // Rounding the exponent once more costs a term the less the more it counts.
    const Expr shares = Apply("exp2", {below * std::numbers::log2e});
    return Cast(below - Log(Sum(shares, a[1], true)), a[0]);
  }
  if (op == "layer_norm" && a.size() == 5) {
    return LayerNormSteps(a[0], a[1], a[2], a[3], a[4]);
  }
  if (op == "rms_norm" && a.size() == 4) {
    return RmsNormSteps(a[0], a[1], a[2], a[3]);
  }
  return std::nullopt;
}

}  // namespace gemops::fuse
