// The row ops, as steps that can join their neighbours.

#ifndef GEMOPS_FUSE_ROWS_H_
#define GEMOPS_FUSE_ROWS_H_

#include <optional>
#include <string_view>
#include <vector>

#include "gemops/fuse/expr.h"

namespace gemops::fuse {

// A half as float32, and a wider float as it is.
inline Expr Widen(const Expr& a) { return Apply("widen", {a}); }

// The steps of one of these, or nothing for any other call:
//
//   softmax(a, dim), log_softmax(a, dim)
//   layer_norm(a, dims, weight, bias, epsilon): {result, mean, rstd}
//   rms_norm(a, dims, weight, epsilon): {result, rstd}
std::optional<Expr> SpellOutRowOp(std::string_view op,
                                  const std::vector<Expr>& arguments);

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_ROWS_H_
