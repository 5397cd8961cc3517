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

Call Scaled(const char* op, decltype(Add)* allocate, ScaledInto into,
            const Array& a, const Array& b, Number alpha, Number factor) {
  return {
      .op = op,
      .arguments = absl::StrCat("with alpha ", alpha.ToString()),
      .inputs = {a, b},
      .allocate =
          [=](const Stream& stream, Views in) {
            return AsTensors(allocate(stream, in[0], in[1], AsScalar(alpha)));
          },
      .into =
          [=](const Stream& stream, Views in, Outputs out) {
            return into(stream, in[0], in[1], AsScalar(alpha), out[0]);
          },
      .reference =
          [=](Views in, std::optional<DType> out) {
            return Expectations{
                reference::ScaledSum(in[0], in[1], factor, out)};
          },
  };
}

}  // namespace

Operand Argument::operand() const {
  if (array.has_value()) return array->view();
  return AsScalar(scalar);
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

Call AddScaled(const Array& a, const Array& b, Number alpha) {
  return Scaled("add", Add, AddInto, a, b, alpha, alpha);
}

Call SubScaled(const Array& a, const Array& b, Number alpha) {
  return Scaled(
      "sub", Sub, SubInto, a, b, alpha,
      alpha.is_float() ? Number(-alpha.as<double>()) : -alpha.as<uint64_t>());
}

Call UnaryFunction::operator()(const Argument& a) const {
  return {
      .op = op,
      .arguments = absl::StrCat(name, "(", Describe(a), ")"),
      .inputs =
          IsStaged(a) ? std::vector{a.array.value()} : std::vector<Array>(),
      .allocate =
          [a, *this](const Stream& stream, Views in) {
            return AsTensors(allocate(stream, First(a, in)));
          },
      .into = [a, *this](
                  const Stream& stream, Views in,
                  Outputs out) { return into(stream, First(a, in), out[0]); },
      .reference =
          [a, *this](Views in, std::optional<DType> out) {
            return Expectations{
                reference::Unary(*arithmetic, First(a, in), out)};
          },
  };
}

}  // namespace gemops::test
