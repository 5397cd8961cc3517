#include "gemops/fuse/graph/arguments.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace gemops::fuse {
namespace {

// A list's elements, or else the value alone.
template <class AnyValue>
absl::Span<const AnyValue> Elements(const AnyValue& value) {
  return value.list() ? absl::MakeConstSpan(*value.list())
                      : absl::MakeConstSpan(&value, 1);
}

template <class AnyValue>
bool IsNumberOf(DType dtype, const AnyValue& value) {
  return value.number() && value.number()->dtype == dtype;
}

template <class AnyValue>
bool IsInts(const AnyValue& value) {
  return std::ranges::all_of(Elements(value), [](const AnyValue& each) {
    return IsNumberOf(DType::kInt64, each);
  });
}

Dims IntsOf(const Value& value) {
  Dims ints;
  for (const Value& each : Elements(value)) ints.push_back(each.number()->bits);
  return ints;
}

// What a value of that type is, or nothing if `value` is one.
std::string_view Expected(char type, const SymValue& value) {
  switch (type) {
    case 't':
      return value.tensor() ? "" : "a tensor";
    case 'n':
      return value.number() ? "" : "a number";
    case 'i':
      return IsNumberOf(DType::kInt64, value) ? "" : "an int";
    case 'd':
      return IsInts(value) ? "" : "a list of ints";
    case 'l':
      return value.list() ? "" : "a list";
    case 'y':
      return value.tensor() ||
                     (value.dtype() && internal::IsKnown(*value.dtype()))
                 ? ""
                 : "a dtype";
    default:
      return value.word() ? "" : "a word";
  }
}

}  // namespace

absl::Status OpArguments::Read(
    const Op& op, absl::Span<const Value> values,
    absl::FunctionRef<View(const TensorRef&)> locate) {
  if (values.size() > op.parameter_count) {
    return absl::InvalidArgumentError(
        absl::StrCat(op.name, ": it takes ", op.parameter_count,
                     " arguments, not ", values.size()));
  }
  for (size_t i = 0; i < op.parameter_count; ++i) {
    const Parameter& parameter = op.parameters()[i];
    const bool is_given = i < values.size() && values[i].is_given();
    if (!is_given && parameter.has_default) continue;
    const std::optional<Argument> argument =
        is_given ? Convert(values[i], parameter.type, locate) : std::nullopt;
    if (!argument) {
      return absl::InvalidArgumentError(
          absl::StrCat(op.name, ": ", parameter.name,
                       is_given ? " is of the wrong type" : " is missing"));
    }
    arguments_[i] = *argument;
  }
  return absl::OkStatus();
}

std::optional<Argument> OpArguments::Convert(
    const Value& value, Parameter::Type type,
    absl::FunctionRef<View(const TensorRef&)> locate) {
  using enum Parameter::Type;
  const bool takes_either = type == kOperand || type == kCondition;
  if (value.tensor() && (takes_either || type == kTensor)) {
    return Operand(views_.emplace_front(locate(*value.tensor())));
  }
  if (value.number() && (takes_either || type == kNumber)) {
    return Operand(ScalarOf(*value.number()));
  }
  if (type == kTensors && value.list()) {
    std::vector<View>& views = lists_.emplace_front();
    for (const Value& each : *value.list()) {
      if (!each.tensor()) return std::nullopt;
      views.push_back(locate(*each.tensor()));
    }
    return ViewList(views);
  }
  if ((type == kDims || (type == kInt && value.number())) && IsInts(value)) {
    return DimSpan(dims_.emplace_front(IntsOf(value)));
  }
  if (type == kFlag && IsNumberOf(DType::kBool, value)) {
    return value.number()->bits != 0;
  }
  if (type == kDType && value.dtype()) return *value.dtype();
  if (type == kWord && value.word()) return std::string_view(*value.word());
  return std::nullopt;
}

absl::Status CheckTypes(std::string_view types,
                        absl::Span<const SymValue> values) {
  if (values.size() > types.size()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "it takes ", types.size(), " arguments, not ", values.size()));
  }
  const SymValue missing;
  for (size_t i = 0; i < types.size(); ++i) {
    const SymValue& value = i < values.size() ? values[i] : missing;
    if (!value.is_given() && absl::ascii_isupper(types[i])) continue;
    const std::string_view expected =
        Expected(absl::ascii_tolower(types[i]), value);
    if (expected.empty()) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("argument ", i + 1, " must be ", expected));
  }
  return absl::OkStatus();
}

Dims StepArguments::dims(size_t i) const {
  return has(i) ? IntsOf(values_[i]) : Dims();
}

DType StepArguments::dtype(size_t i, DType otherwise) const {
  if (!has(i)) return otherwise;
  return values_[i].tensor() ? values_[i].tensor()->dtype : *values_[i].dtype();
}

}  // namespace gemops::fuse
