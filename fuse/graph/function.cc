// A chain may be far longer than a stack is deep, so nothing here recurses.

#include "gemops/fuse/graph/function.h"

#include <iterator>
#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>

#include "gemops/fuse/graph/builtins.h"
#include "gemops/fuse/graph/decompose.h"
#include "gemops/table/table.h"

namespace gemops::fuse {
namespace {

Expr Literal(SymValue value) {
  auto term = std::make_shared<Expr::Term>();
  term->literal = std::move(value);
  return Expr(std::move(term));
}

// The row of that name that a fused function may call, or null.
const Op* FindFusable(std::string_view name) {
  if (name.empty()) return nullptr;
  const Op* op = FindOp(name);
  if (op != nullptr) return op->facts.infers ? op : nullptr;
  // Of the ops with two outputs, only the pointwise ones infer both.
  op = FindOp(name, 2);
  return op != nullptr && op->facts.family == Family::kPointwise ? op : nullptr;
}

}  // namespace

Expr::Term::~Term() {
  while (!arguments.empty()) {
    const std::shared_ptr<Term> last = arguments.back().term();
    arguments.pop_back();
    if (last.use_count() != 1) continue;
    std::ranges::move(last->arguments, std::back_inserter(arguments));
    last->arguments.clear();
  }
}

Expr::Expr() : Expr(Literal({})) {}
Expr::Expr(DType dtype) : Expr(Literal(dtype)) {}
Expr::Expr(const char* word) : Expr(Literal(std::string(word))) {}
Expr::Expr(std::initializer_list<Expr> list) : Expr(Apply(kListStep, list)) {}
Expr Expr::Of(Scalar number) { return Literal(Constant(number)); }

Expr Apply(std::string_view op, std::vector<Expr> arguments) {
  if (std::optional<Expr> steps = Decompose(op, arguments)) return *steps;
  auto term = std::make_shared<Expr::Term>();
  term->name = op.empty() ? "\"\"" : op;
  term->arguments = std::move(arguments);
  return Expr(std::move(term));
}

Function Record(size_t input_count,
                absl::FunctionRef<Expr(absl::Span<const Expr>)> body) {
  Function function = {input_count, {}, {}};
  std::unordered_map<const Expr::Term*, size_t> numbers;
  const auto enter = [&](const Expr::Term& term) {
    numbers[&term] = function.steps.size();
    Function::Step& step =
        function.steps.emplace_back(Function::Step{term.name,
                                                   FindBuiltin(term.name),
                                                   FindFusable(term.name),
                                                   {},
                                                   term.literal});
    for (const Expr& argument : term.arguments) {
      step.arguments.push_back(numbers[argument.term().get()]);
    }
  };
  std::vector<Expr> inputs;
  for (size_t i = 0; i < input_count; ++i) {
    enter(*inputs.emplace_back(Apply(kInputStep, {})).term());
  }

  const Expr returned = body(inputs);
  // Each term with the number of its arguments that have been visited.
  std::vector<std::pair<const Expr::Term*, size_t>> path;
  const auto visit = [&](const Expr& expr) {
    if (!numbers.contains(expr.term().get())) {
      path.emplace_back(expr.term().get(), 0);
    }
  };
  for (visit(returned); !path.empty();) {
    auto& [term, visited] = path.back();
    if (visited < term->arguments.size()) {
      visit(term->arguments[visited++]);
    } else {
      enter(*term);
      path.pop_back();
    }
  }
  const size_t last = numbers[returned.term().get()];
  function.results = returned.term()->name == kListStep
                         ? function.steps[last].arguments
                         : std::vector{last};
  return function;
}

}  // namespace gemops::fuse
