#include "python/core/fusion.h"

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace gemops::python {
namespace {

using fuse::Expr;

std::optional<Expr> ParseWord(std::string_view word,
                              const std::vector<Expr>& values) {
  int64_t whole = 0;
  double real = 0;
  if (word.starts_with('%')) {
    if (!absl::SimpleAtoi(word.substr(1), &whole) || whole < 0 ||
        whole >= std::ssize(values)) {
      return std::nullopt;
    }
    return values[whole];
  }
  if (word.starts_with('\'')) return Expr(std::string(word.substr(1)).c_str());
  if (word == "None") return Expr();
  if (word == "True" || word == "False") return Expr(word == "True");
  if (absl::SimpleAtoi(word, &whole)) return Expr(whole);
  if (absl::SimpleAtod(word, &real)) return Expr(real);
  for (int i = 0; i < kStoredDTypeCount; ++i) {
    if (word == NameOf(static_cast<DType>(i))) {
      return Expr(static_cast<DType>(i));
    }
  }
  return std::nullopt;
}

std::optional<Expr> ParseStep(std::string_view line,
                              const std::vector<Expr>& values) {
  const std::vector<std::string_view> words = absl::StrSplit(line, ' ');
  // The arguments, and then each list that is open.
  std::vector<std::vector<Expr>> lists(1);
  for (const std::string_view word : absl::MakeSpan(words).subspan(1)) {
    if (word == "[") {
      lists.emplace_back();
      continue;
    }
    const bool closes = word == "]" && lists.size() > 1;
    const std::optional<Expr> argument =
        closes ? fuse::Apply("list", std::move(lists.back()))
               : ParseWord(word, values);
    if (!argument) return std::nullopt;
    if (closes) lists.pop_back();
    lists.back().push_back(*argument);
  }
  if (lists.size() > 1) return std::nullopt;
  return fuse::Apply(words.front(), std::move(lists.front()));
}

}  // namespace

std::optional<fuse::Fused> ParseFusion(std::string_view text) {
  const std::vector<std::string_view> lines = absl::StrSplit(text, '\n');
  uint32_t input_count = 0;
  bool is_sound =
      lines.size() > 1 && absl::SimpleAtoi(lines.front(), &input_count);
  if (!is_sound) return std::nullopt;
  fuse::Fused fused(input_count, [&](absl::Span<const Expr> inputs) {
    std::vector<Expr> values(inputs.begin(), inputs.end());
    for (const std::string_view line : absl::MakeSpan(lines).subspan(1)) {
      const std::optional<Expr> step = ParseStep(line, values);
      is_sound &= step.has_value();
      values.push_back(step.value_or(Expr()));
    }
    return values.back();
  });
  return is_sound ? std::optional(std::move(fused)) : std::nullopt;
}

}  // namespace gemops::python
