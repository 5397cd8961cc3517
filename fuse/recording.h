// A function as it was written, before anything is known of its inputs.

#ifndef GEMOPS_FUSE_RECORDING_H_
#define GEMOPS_FUSE_RECORDING_H_

#include <cstddef>
#include <string>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "gemops/fuse/expr.h"
#include "gemops/ops/view.h"

namespace gemops::fuse {

// Any argument or result of a step.
struct Value : std::variant<std::monostate, View, Scalar, DType, std::string,
                            std::vector<Value>> {
  using variant::variant;

  template <class T>
  const T* As() const {
    return std::get_if<T>(this);
  }
};

// A step, or else a literal or an input.
struct Expr::Term {
  ~Term();

  bool is_literal() const { return op.empty(); }

  std::string op = {};
  std::vector<Expr> arguments = {};
  Value literal = {};
};

inline constexpr std::string_view kInputStep = "input";
inline constexpr std::string_view kListStep = "list";

// Terms in an order that can run. The inputs come first.
struct Recording {
  struct Entry {
    std::string op;
    std::vector<size_t> arguments;
    Value literal;
  };

  size_t input_count;
  std::vector<Entry> entries;
  std::vector<size_t> results;
};

Recording Record(size_t input_count,
                 absl::FunctionRef<Expr(absl::Span<const Expr>)> body);

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_RECORDING_H_
