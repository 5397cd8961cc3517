// The expressions that Fuse() records; see fused.h.

#ifndef GEMOPS_FUSE_EXPR_H_
#define GEMOPS_FUSE_EXPR_H_

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "gemops/device/dtype.h"
#include "gemops/ops/scalar.h"

namespace gemops::fuse {

class Expr;

// The op of that name in docs/op-list.md, if it is pointwise, `cat`, a gather,
// or a reduction of one tensor to one; or another step of docs/fusion.md.
// Arguments go in the list's order. Two outputs come as a list.
//
// Nothing is checked until the function is called.
Expr Apply(std::string_view op, std::vector<Expr> arguments);

// A tensor whose dtype and sizes are not known yet, or any other argument of an
// op. Braces make a list, such as dims.
class Expr {
 public:
  struct Term;

  // An argument that is left at its default.
  Expr();
  // NOLINTBEGIN(google-explicit-constructor)
  template <std::convertible_to<Scalar> T>
  Expr(T number) : Expr(Of(number)) {}
  Expr(DType dtype);
  Expr(const char* word);
  Expr(std::initializer_list<Expr> list);
  // NOLINTEND(google-explicit-constructor)
  explicit Expr(std::shared_ptr<Term> term) : term_(std::move(term)) {}

  // An element of a list.
  Expr operator[](size_t index) const { return Apply("pick", {*this, index}); }

  // clang-format off
  friend Expr operator-(const Expr& a) { return Apply("neg", {a}); }
  friend Expr operator+(const Expr& a, const Expr& b) { return Apply("add", {a, b}); }
  friend Expr operator-(const Expr& a, const Expr& b) { return Apply("sub", {a, b}); }
  friend Expr operator*(const Expr& a, const Expr& b) { return Apply("mul", {a, b}); }
  friend Expr operator/(const Expr& a, const Expr& b) { return Apply("div", {a, b}); }
  friend Expr operator<(const Expr& a, const Expr& b) { return Apply("lt", {a, b}); }
  friend Expr operator>(const Expr& a, const Expr& b) { return Apply("gt", {a, b}); }
  friend Expr operator<=(const Expr& a, const Expr& b) { return Apply("le", {a, b}); }
  friend Expr operator>=(const Expr& a, const Expr& b) { return Apply("ge", {a, b}); }
  // clang-format on

  const std::shared_ptr<Term>& term() const { return term_; }

 private:
  static Expr Of(Scalar number);

  std::shared_ptr<Term> term_;
};

// Short for Apply(), with the ops that are wanted most.
// clang-format off
inline Expr Abs(const Expr& a) { return Apply("abs", {a}); }
inline Expr Cos(const Expr& a) { return Apply("cos", {a}); }
inline Expr Erf(const Expr& a) { return Apply("erf", {a}); }
inline Expr Exp(const Expr& a) { return Apply("exp", {a}); }
inline Expr Gelu(const Expr& a) { return Apply("gelu", {a}); }
inline Expr Log(const Expr& a) { return Apply("log", {a}); }
inline Expr Relu(const Expr& a) { return Apply("relu", {a}); }
inline Expr Rsqrt(const Expr& a) { return Apply("rsqrt", {a}); }
inline Expr Sigmoid(const Expr& a) { return Apply("sigmoid", {a}); }
inline Expr Silu(const Expr& a) { return Apply("silu", {a}); }
inline Expr Sin(const Expr& a) { return Apply("sin", {a}); }
inline Expr Sqrt(const Expr& a) { return Apply("sqrt", {a}); }
inline Expr Tanh(const Expr& a) { return Apply("tanh", {a}); }
inline Expr Eq(const Expr& a, const Expr& b) { return Apply("eq", {a, b}); }
inline Expr Pow(const Expr& a, const Expr& b) { return Apply("pow", {a, b}); }
inline Expr Maximum(const Expr& a, const Expr& b) { return Apply("maximum", {a, b}); }
inline Expr Minimum(const Expr& a, const Expr& b) { return Apply("minimum", {a, b}); }
inline Expr Clamp(const Expr& a, const Expr& min, const Expr& max) { return Apply("clamp", {a, min, max}); }
inline Expr Where(const Expr& condition, const Expr& a, const Expr& b) { return Apply("where", {condition, a, b}); }
inline Expr Cat(const Expr& list, const Expr& dim) { return Apply("cat", {list, dim}); }

// These become loads of the group that uses them.
inline Expr Embedding(const Expr& weight, const Expr& indices) { return Apply("embedding", {weight, indices}); }
inline Expr IndexSelect(const Expr& a, int64_t dim, const Expr& index) { return Apply("index_select", {a, dim, index}); }
inline Expr Gather(const Expr& a, int64_t dim, const Expr& index) { return Apply("gather", {a, dim, index}); }

// A skinny product, as in gemops/product/linear.h. `bias` may be `{}`.
inline Expr Linear(const Expr& input, const Expr& weight, const Expr& bias = {}) { return Apply("linear", {input, weight, bias}); }

// With no dims, over all.
inline Expr Sum(const Expr& a, const Expr& dims = {}, bool keepdim = false) { return Apply("sum", {a, dims, keepdim}); }
inline Expr Mean(const Expr& a, const Expr& dims = {}, bool keepdim = false) { return Apply("mean", {a, dims, keepdim}); }
inline Expr Amax(const Expr& a, const Expr& dims = {}, bool keepdim = false) { return Apply("amax", {a, dims, keepdim}); }
inline Expr Amin(const Expr& a, const Expr& dims = {}, bool keepdim = false) { return Apply("amin", {a, dims, keepdim}); }

// `a` in a dtype, or in that of another expression.
inline Expr Cast(const Expr& a, const Expr& like) { return Apply("cast", {a, like}); }

// As View's methods, except that Reshape copies if it must.
inline Expr Reshape(const Expr& a, const Expr& sizes) { return Apply("reshape", {a, sizes}); }
inline Expr Expand(const Expr& a, const Expr& sizes) { return Apply("expand", {a, sizes}); }
inline Expr Permute(const Expr& a, const Expr& dims) { return Apply("permute", {a, dims}); }
inline Expr Transpose(const Expr& a, int64_t dim0, int64_t dim1) { return Apply("transpose", {a, dim0, dim1}); }
inline Expr Slice(const Expr& a, int64_t dim, const Expr& start, const Expr& stop, const Expr& step = 1) { return Apply("slice", {a, dim, start, stop, step}); }

// A list of `count` equal slices along `dim`.
inline Expr Chunk(const Expr& a, int64_t count, int64_t dim) { return Apply("chunk", {a, count, dim}); }

// The row ops of gemops/normalize, with their promises. The norms are over the
// last dim, and `weight` and `bias` may be `{}`.
inline Expr Softmax(const Expr& a, int64_t dim) { return Apply("softmax", {a, dim}); }
inline Expr LogSoftmax(const Expr& a, int64_t dim) { return Apply("log_softmax", {a, dim}); }
inline Expr LayerNorm(const Expr& a, const Expr& weight, const Expr& bias, const Expr& epsilon) { return Apply("layer_norm", {a, -1, weight, bias, epsilon})[0]; }
inline Expr RmsNorm(const Expr& a, const Expr& weight, const Expr& epsilon) { return Apply("rms_norm", {a, -1, weight, epsilon})[0]; }
// clang-format on

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_EXPR_H_
