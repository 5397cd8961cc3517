#include "tests/pointwise_calls.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/reference.h"

namespace gemops::test {
namespace {

bool IsStaged(const Argument& argument) {
  return argument.array.has_value() && !argument.stays_on_host;
}

// The staged arguments are `views`, in order.
Operand First(const Argument& a, Views views) {
  return IsStaged(a) ? Operand(views.front()) : a.operand();
}
Operand Second(const Argument& b, Views views) {
  return IsStaged(b) ? Operand(views.back()) : b.operand();
}

std::string Describe(const Argument& argument) {
  if (!argument.array.has_value()) return argument.scalar.ToString();
  return absl::StrCat(IsStaged(argument) ? "" : "host ",
                      argument.array->dtype());
}

}  // namespace

Operand Argument::operand() const {
  if (array.has_value()) return array->view();
  if (scalar.is_float()) return scalar.as<double>();
  if (scalar.kind() == reference::Kind::kBool) return scalar.as<bool>();
  return scalar.as<int64_t>();
}

Argument OnHost(const Array& array) {
  Argument argument(array);
  argument.stays_on_host = true;
  return argument;
}

Call BinaryFunction::operator()(const Argument& a, const Argument& b) const {
  std::vector<Array> inputs;
  if (IsStaged(a)) inputs.push_back(a.array.value());
  if (IsStaged(b)) inputs.push_back(b.array.value());
  return {
      .op = op,
      .arguments = absl::StrCat(name, "(", Describe(a), ", ", Describe(b), ")"),
      .inputs = inputs,
      .allocate =
          [a, b, *this](const Stream& stream, Views in) {
            return AsTensors(allocate(stream, First(a, in), Second(b, in)));
          },
      .into =
          [a, b, *this](const Stream& stream, Views in, Outputs out) {
            return into(stream, First(a, in), Second(b, in), out[0]);
          },
      .reference =
          [a, b, *this](Views in, std::optional<DType> out) {
            return Expectations{reference::Binary(*arithmetic, First(a, in),
                                                  Second(b, in), out)};
          },
  };
}

DType BinaryFunction::ResultType(const Argument& a, const Argument& b) const {
  return reference::ResultType(*arithmetic, a.operand(), b.operand());
}

}  // namespace gemops::test
