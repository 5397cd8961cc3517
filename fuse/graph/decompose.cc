#include "gemops/fuse/graph/decompose.h"

#include "gemops/fuse/graph/function.h"
#include "gemops/normalize/layer_norm_decomposition.h"
#include "gemops/normalize/softmax_decomposition.h"

namespace gemops::fuse {

std::optional<Expr> Decompose(std::string_view name,
                              const std::vector<Expr>& arguments) {
  const std::vector<Expr>& a = arguments;
  const auto is = [&](std::string_view op, size_t count) {
    return name == op && a.size() == count;
  };
  if (is("softmax", 2)) return normalize::DecomposeSoftmax(a[0], a[1]);
  if (is("log_softmax", 2)) return normalize::DecomposeLogSoftmax(a[0], a[1]);
  if (is("softmax_backward", 4)) {
    return normalize::DecomposeSoftmaxBackward(a[0], a[1], a[2], a[3]);
  }
  if (is("layer_norm", 5)) {
    return normalize::DecomposeLayerNorm(a[0], a[1], a[2], a[3], a[4]);
  }
  if (is("rms_norm", 4)) {
    return normalize::DecomposeRmsNorm(a[0], a[1], a[2], a[3]);
  }
  if (is("layer_norm_backward", 7)) {
    return normalize::DecomposeLayerNormBackward(a[0], a[1], a[2], a[3], a[4],
                                                 a[5], a[6]);
  }
  if (is("rms_norm_backward", 5)) {
    return normalize::DecomposeLayerNormBackward(a[0], a[1], a[2], Expr(), a[3],
                                                 a[4], Expr());
  }
  return std::nullopt;
}

bool IsGiven(const Expr& argument) {
  return !argument.term()->is_literal() || argument.term()->literal.is_given();
}

}  // namespace gemops::fuse
