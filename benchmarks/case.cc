#include "benchmarks/case.h"

#include <cstdint>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "gemops/device/status_macros.h"

namespace gemops::benchmarks {
namespace {

using Words = std::vector<std::string_view>;
using WordPair = std::pair<std::string_view, std::string_view>;

Words SplitWords(std::string_view text) {
  return absl::StrSplit(text, absl::ByAsciiWhitespace(), absl::SkipEmpty());
}

absl::Status Unreadable(std::string_view text) {
  return absl::InvalidArgumentError(absl::StrCat("cannot read '", text, "'"));
}

absl::StatusOr<int64_t> ParseInteger(std::string_view word) {
  if (const size_t slash = word.rfind('/'); slash != std::string_view::npos) {
    GEMOPS_DECLARE_OR_RETURN(total, ParseInteger(word.substr(0, slash)));
    GEMOPS_DECLARE_OR_RETURN(parts, ParseInteger(word.substr(slash + 1)));
    if (total < 0 || parts <= 0) return Unreadable(word);
    return total / parts;
  }
  std::string_view digits = word;
  const int64_t unit = absl::ConsumeSuffix(&digits, "M")   ? 1 << 20
                       : absl::ConsumeSuffix(&digits, "K") ? 1 << 10
                                                           : 1;
  int64_t value = 0;
  if (!absl::SimpleAtoi(digits, &value) ||
      __builtin_mul_overflow(value, unit, &value)) {
    return Unreadable(word);
  }
  return value;
}

absl::StatusOr<Dims> ParseIntegers(std::string_view list) {
  Dims integers;
  for (std::string_view word : absl::StrSplit(list, ',', absl::SkipEmpty())) {
    GEMOPS_DECLARE_OR_RETURN(value, ParseInteger(word));
    integers.push_back(value);
  }
  return integers;
}

absl::StatusOr<DType> ParseDType(std::string_view name) {
  for (int i = 0; i <= static_cast<int>(DType::kFloat64); ++i) {
    if (NameOf(static_cast<DType>(i)) == name) return static_cast<DType>(i);
  }
  return Unreadable(name);
}

absl::Status ParseArgument(std::string_view word, Arguments& arguments) {
  const auto [key, value] = WordPair(absl::StrSplit(word, '='));
  if (key == "dim" || key == "size") {
    GEMOPS_DECLARE_OR_RETURN(integers, ParseIntegers(value));
    (key == "dim" ? arguments.dims : arguments.sizes) = integers;
  } else if (key == "alpha") {
    GEMOPS_DECLARE_OR_RETURN(alpha, ParseInteger(value));
    arguments.alpha = alpha;
  } else if (key == "dtype") {
    GEMOPS_DECLARE_OR_RETURN(dtype, ParseDType(value));
    arguments.dtype = dtype;
  } else if (word == "keepdim=true" || word == "keepdim=false") {
    arguments.keepdim = value == "true";
  } else if (word == "rounding_mode=trunc" || word == "rounding_mode=floor") {
    arguments.rounding = value == "trunc" ? Rounding::kTrunc : Rounding::kFloor;
  } else {
    return Unreadable(word);
  }
  return absl::OkStatus();
}

absl::StatusOr<View> ApplyViewStep(const View& view, std::string_view step) {
  const auto [key, value] = WordPair(absl::StrSplit(step, '='));
  GEMOPS_DECLARE_OR_RETURN(numbers, ParseIntegers(value));
  if (key == "permute") return view.Permute(numbers);
  if (key == "expand") return view.Expand(numbers);
  if (key == "reshape") return view.Reshape(numbers);
  if (key == "slice" && (numbers.size() == 3 || numbers.size() == 4)) {
    return view.Slice(numbers[0], numbers[1], numbers[2],
                      numbers.size() == 4 ? numbers[3] : 1);
  }
  return Unreadable(step);
}

// Appends the operand, as often as it is repeated.
absl::Status ParseTensor(Words words, Case& parsed) {
  auto [dtype_name, size_list] = WordPair(absl::StrSplit(words[0], '['));
  if (!absl::ConsumeSuffix(&size_list, "]")) return Unreadable(words[0]);
  GEMOPS_DECLARE_OR_RETURN(dtype, ParseDType(dtype_name));
  GEMOPS_DECLARE_OR_RETURN(sizes, ParseIntegers(size_list));
  words.erase(words.begin());

  // The steps only compute addresses, so a stand-in for the memory will do.
  static constexpr int64_t kOrigin = 0;
  View view(&kOrigin, dtype, sizes);
  GEMOPS_RETURN_IF_ERROR(view.Validate());
  const int64_t stored_elements = view.numel();
  if (std::erase(words, "channels_last") > 0) {
    if (sizes.size() != 4) return Unreadable("channels_last");
    const View nhwc(&kOrigin, dtype, {sizes[0], sizes[2], sizes[3], sizes[1]});
    GEMOPS_DECLARE_OR_RETURN(next, nhwc.Permute({0, 3, 1, 2}));
    view = next;
  }
  const bool half_zero = std::erase(words, "half_zero") > 0;
  int64_t repeat = 1;
  for (std::string_view word : words) {
    if (absl::ConsumePrefix(&word, "repeat=")) {
      GEMOPS_DECLARE_OR_RETURN(times, ParseInteger(word));
      repeat = times;
      if (!std::in_range<int>(repeat) || repeat < 1) return Unreadable(word);
    } else {
      GEMOPS_DECLARE_OR_RETURN(next, ApplyViewStep(view, word));
      view = next;
    }
  }

  const int64_t byte_offset = reinterpret_cast<intptr_t>(view.data()) -
                              reinterpret_cast<intptr_t>(&kOrigin);
  parsed.operands.insert(
      parsed.operands.end(), repeat,
      Input{.dtype = dtype,
            .half_zero = half_zero,
            .stored_elements = stored_elements,
            .offset = view.numel() == 0 ? 0 : byte_offset / SizeOf(dtype),
            .sizes = Dims(view.sizes().begin(), view.sizes().end()),
            .strides = Dims(view.strides().begin(), view.strides().end())});
  return absl::OkStatus();
}

absl::StatusOr<Case> ParseCase(std::string_view line) {
  const Words fields = absl::StrSplit(line, '|');
  const Words head = SplitWords(fields[0]);
  if (head.size() < 2 || fields.size() < 2) return Unreadable(line);
  // Names go into CSV and JSON as they are.
  if (head[0].find_first_of(",\"\\") != std::string_view::npos) {
    return Unreadable(head[0]);
  }
  Case parsed;
  parsed.name = head[0];
  parsed.op = head[1];
  for (std::string_view word : absl::MakeSpan(head).subspan(2)) {
    GEMOPS_RETURN_IF_ERROR(ParseArgument(word, parsed.arguments));
  }
  for (std::string_view field : absl::MakeSpan(fields).subspan(1)) {
    const Words words = SplitWords(field);
    if (words.empty()) return Unreadable(line);
    if (int64_t integer = 0; absl::SimpleAtoi(field, &integer)) {
      parsed.operands.emplace_back(Scalar(integer));
    } else if (double real = 0; absl::SimpleAtod(field, &real)) {
      parsed.operands.emplace_back(Scalar(real));
    } else {
      GEMOPS_RETURN_IF_ERROR(ParseTensor(words, parsed));
    }
  }
  return parsed;
}

// One line for each word of a series; any other line stays as it is.
std::vector<std::string> ExpandSeries(std::string_view line) {
  const size_t open = line.find('{');
  const size_t close = line.find('}', open);
  if (close == std::string_view::npos) return {std::string(line)};
  const std::string_view words = line.substr(open + 1, close - open - 1);
  std::vector<std::string> lines;
  for (std::string_view word : SplitWords(words)) {
    lines.push_back(absl::StrCat(
        line.substr(0, open), word,
        absl::StrReplaceAll(line.substr(close + 1), {{"$", word}})));
  }
  return lines;
}

}  // namespace

absl::StatusOr<std::vector<Case>> ParseCases(std::string_view text) {
  std::vector<Case> cases;
  int line_number = 0;
  for (std::string_view line : absl::StrSplit(text, '\n')) {
    ++line_number;
    line = absl::StripAsciiWhitespace(line.substr(0, line.find('#')));
    if (line.empty()) continue;
    for (const std::string& expanded : ExpandSeries(line)) {
      absl::StatusOr<Case> parsed = ParseCase(expanded);
      if (!parsed.ok()) {
        return absl::InvalidArgumentError(
            absl::StrCat("line ", line_number,
                         " of the cases: ", parsed.status().message()));
      }
      cases.push_back(*std::move(parsed));
    }
  }
  return cases;
}

}  // namespace gemops::benchmarks
