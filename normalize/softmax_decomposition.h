// Softmax and its kin as steps that a fused kernel can share with their
// neighbours. `Expr` is fuse::Expr, whose functions are found by their
// arguments, so this family does not depend on the compiler. The ops' own
// kernels are in softmax-inl.h.

#ifndef GEMOPS_NORMALIZE_SOFTMAX_DECOMPOSITION_H_
#define GEMOPS_NORMALIZE_SOFTMAX_DECOMPOSITION_H_

#include <numbers>

namespace gemops::normalize {

// `a` in float32 or wider, less the greatest element of each row.
template <class Expr>
Expr SubtractRowMax(const Expr& a, const Expr& dim) {
  const Expr wide = Widen(a);
  return wide - RowMax(wide, dim);
}

template <class Expr>
Expr DecomposeSoftmax(const Expr& a, const Expr& dim) {
  const Expr terms = Exp(SubtractRowMax(a, dim));
  return Cast(terms * Reciprocal(Sum(terms, dim, true)), a);
}

template <class Expr>
Expr DecomposeLogSoftmax(const Expr& a, const Expr& dim) {
  const Expr shifted = SubtractRowMax(a, dim);
  // exp2(x * log2e) rounds twice. The extra error grows with -x, where the term
  // is too small to affect the sum.
  const Expr terms = Exp2(shifted * std::numbers::log2e);
  return Cast(shifted - Log(Sum(terms, dim, true)), a);
}

// The gradient of softmax's input, in `dtype`, from that of its `result`.
template <class Expr>
Expr DecomposeSoftmaxBackward(const Expr& grad, const Expr& result,
                              const Expr& dim, const Expr& dtype) {
  const Expr wide = Widen(grad);
  const Expr weights = Widen(result);
  return Cast(weights * (wide - Sum(wide * weights, dim, true)), dtype);
}

}  // namespace gemops::normalize

#endif  // GEMOPS_NORMALIZE_SOFTMAX_DECOMPOSITION_H_
