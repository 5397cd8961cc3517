// What a Fused keeps of its Exprs: the steps as they were written, before
// anything is known of the inputs. A graph is built from it for each kind of
// call.

#ifndef GEMOPS_FUSE_GRAPH_FUNCTION_H_
#define GEMOPS_FUSE_GRAPH_FUNCTION_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "gemops/fuse/expr.h"
#include "gemops/fuse/graph/value.h"
#include "gemops/ops/op.h"

namespace gemops::fuse {

struct Builtin;

// A step with its arguments, or else a literal.
struct Expr::Term {
  ~Term();

  bool is_literal() const { return name.empty(); }

  std::string name = {};
  std::vector<Expr> arguments = {};
  SymValue literal = {};
};

inline constexpr std::string_view kInputStep = "input";
inline constexpr std::string_view kListStep = "list";
inline constexpr std::string_view kPickStep = "pick";

struct Function {
  struct Step {
    std::string name;  // Empty for a literal.
    // What the name stands for. Both are null if it is unknown.
    const Builtin* builtin;
    const Op* op;
    std::vector<size_t> arguments;  // Earlier steps.
    SymValue literal;
  };

  size_t input_count;
  std::vector<Step> steps;  // The inputs come first.
  std::vector<size_t> results;
};

// Calls `body` once, and lists the steps that its result depends on.
Function Record(size_t input_count,
                absl::FunctionRef<Expr(absl::Span<const Expr>)> body);

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_GRAPH_FUNCTION_H_
