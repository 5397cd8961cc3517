#include "gemops/c_api/fusion_text.h"

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace gemops::c_api {
namespace {

using fuse::Expr;

constexpr uint32_t kMostInputs = 1'000'000;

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
  if (const std::optional<DType> dtype = DTypeNamed(word)) return Expr(*dtype);
  return std::nullopt;
}

absl::StatusOr<Expr> ParseStep(std::string_view line,
                               const std::vector<Expr>& values) {
  const auto refuse = [&](const auto&... reason) {
    return absl::InvalidArgumentError(
        absl::StrCat("in \"", line, "\", ", reason...));
  };
  const std::vector<std::string_view> words =
      absl::StrSplit(line, absl::ByAsciiWhitespace(), absl::SkipEmpty());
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
    if (!argument) {
      return refuse(word, " is neither a constant nor an earlier value");
    }
    if (closes) lists.pop_back();
    lists.back().push_back(*argument);
  }
  if (lists.size() > 1) return refuse("a list is not closed");
  return fuse::Apply(words.front(), std::move(lists.front()));
}

}  // namespace

absl::StatusOr<fuse::Fused> ParseFusion(std::string_view text) {
  const std::vector<std::string_view> lines =
      absl::StrSplit(text, '\n', absl::SkipWhitespace());
  uint32_t input_count = 0;
  if (lines.size() < 2 || !absl::SimpleAtoi(lines.front(), &input_count) ||
      input_count > kMostInputs) {
    return absl::InvalidArgumentError(
        absl::StrCat("a function is its number of inputs, up to ", kMostInputs,
                     ", and then a line for each step"));
  }
  absl::Status status;
  fuse::Fused fused(input_count, [&](absl::Span<const Expr> inputs) {
    std::vector<Expr> values(inputs.begin(), inputs.end());
    for (const std::string_view line : absl::MakeSpan(lines).subspan(1)) {
      const absl::StatusOr<Expr> step = ParseStep(line, values);
      status.Update(step.status());
      values.push_back(step.value_or(Expr()));
    }
    return values.back();
  });
  if (!status.ok()) return status;
  return fused;
}

std::optional<DType> DTypeNamed(std::string_view name) {
  for (int i = 0; i < kStoredDTypeCount; ++i) {
    if (name == NameOf(static_cast<DType>(i))) return static_cast<DType>(i);
  }
  return std::nullopt;
}

}  // namespace gemops::c_api
