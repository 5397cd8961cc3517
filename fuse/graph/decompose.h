// The composite ops, which are recorded as the steps that they are made of.
// Each decomposition stands beside its op, in normalize/.

#ifndef GEMOPS_FUSE_GRAPH_DECOMPOSE_H_
#define GEMOPS_FUSE_GRAPH_DECOMPOSE_H_

#include <optional>
#include <string_view>
#include <vector>

#include "gemops/fuse/expr.h"

namespace gemops::fuse {

// The steps of a composite op, or nothing for any other call.
std::optional<Expr> Decompose(std::string_view name,
                              const std::vector<Expr>& arguments);

// What decompositions may use, besides the functions of expr.h. builtins.cc
// describes the last three.
bool IsGiven(const Expr& argument);
inline Expr Exp2(const Expr& a) { return Apply("exp2", {a}); }
inline Expr Reciprocal(const Expr& a) { return Apply("reciprocal", {a}); }
inline Expr RowMax(const Expr& a, const Expr& dims) {
  return Apply("row_max", {a, dims});
}
inline Expr SafeScale(const Expr& a, const Expr& dims) {
  return Apply("safe_scale", {a, dims});
}
inline Expr Widen(const Expr& a) { return Apply("widen", {a}); }

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_GRAPH_DECOMPOSE_H_
