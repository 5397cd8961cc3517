// A chain may be far longer than a stack is deep, so nothing here recurses.

#include "gemops/fuse/recording.h"

#include <iterator>
#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>

#include "gemops/fuse/rows.h"

namespace gemops::fuse {
namespace {

Expr Literal(Value value) {
  auto term = std::make_shared<Expr::Term>();
  term->literal = std::move(value);
  return Expr(std::move(term));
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
Expr Expr::Of(Scalar number) { return Literal(number); }

Expr Apply(std::string_view op, std::vector<Expr> arguments) {
  if (std::optional<Expr> steps = SpellOutRowOp(op, arguments)) return *steps;
  auto term = std::make_shared<Expr::Term>();
  term->op = op.empty() ? "\"\"" : op;
  term->arguments = std::move(arguments);
  return Expr(std::move(term));
}

Recording Record(size_t input_count,
                 absl::FunctionRef<Expr(absl::Span<const Expr>)> body) {
  Recording recording = {input_count, {}, {}};
  std::unordered_map<const Expr::Term*, size_t> places;
  const auto enter = [&](const Expr::Term& term) {
    places[&term] = recording.entries.size();
    Recording::Entry& entry = recording.entries.emplace_back(
        Recording::Entry{term.op, {}, term.literal});
    for (const Expr& argument : term.arguments) {
      entry.arguments.push_back(places[argument.term().get()]);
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
    if (!places.contains(expr.term().get())) {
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
  const size_t last = places[returned.term().get()];
  recording.results = returned.term()->op == kListStep
                          ? recording.entries[last].arguments
                          : std::vector{last};
  return recording;
}

}  // namespace gemops::fuse
