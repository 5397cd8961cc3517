#include "tests/pointwise/calls.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/reference/by_row.h"
#include "tests/reference/reference.h"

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

using ScaledInto = absl::Status (*)(const Stream&, const Operand&,
                                    const Operand&, const Scalar&,
                                    const Output&);

// The staged operands are `views`, in order.
std::vector<gemops::Argument> Bind(const std::vector<Argument>& operands,
                                   Views views, const gemops::Argument& last) {
  std::vector<gemops::Argument> arguments;
  arguments.reserve(operands.size() + 1);
  const View* next = views.data();
  for (const Argument& each : operands) {
    arguments.emplace_back(IsStaged(each) ? Operand(*next++) : each.operand());
  }
  arguments.push_back(last);
  return arguments;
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

int OperandCount(const Op& op) {
  return static_cast<int>(
      std::ranges::count(op.parameters(), false, &Parameter::has_default));
}

Call CallOf(const Op& op, const std::vector<Argument>& operands,
            const gemops::Argument& last) {
  Call call;
  // floor_divide is a mode of div, and its errors say so.
  call.op = op.name == "floor_divide" ? "div" : op.name;
  call.output_count = static_cast<int>(op.outputs);
  for (const Argument& each : operands) {
    absl::StrAppend(&call.arguments, Describe(each), " ");
    if (IsStaged(each)) call.inputs.push_back(*each.array);
  }
  call.into = [&op, operands, last](const Stream& stream, Views in,
                                    Outputs out) {
    return op.run(stream, Bind(operands, in, last).data(), out.data());
  };
  call.allocate = [&op, into = call.into](const Stream& stream, Views in) {
    if (op.outputs == 1) {
      return AsTensors(internal::IntoNew(
          stream, [&](const Output& out) { return into(stream, in, {out}); }));
    }
    return AsTensors(internal::IntoNew(
        stream, [&](const Output& first, const Output& second) {
          return into(stream, in, {first, second});
        }));
  };
  call.reference = [&op, operands, last](Views in, std::optional<DType> out) {
    return reference::ExpectedOf(op, Bind(operands, in, last).data(), out);
  };
  return call;
}

Call BinaryFunction::operator()(const Argument& a, const Argument& b) const {
  Call call = CallOf(*FindOp(op), {a, b}, last);
  call.arguments = absl::StrCat(name, " of ", call.arguments);
  if (into == nullptr) return call;
  call.allocate = [a, b, *this](const Stream& stream, Views in) {
    return AsTensors(allocate(stream, First(a, in), Second(b, in)));
  };
  call.into = [a, b, *this](const Stream& stream, Views in, Outputs out) {
    return into(stream, First(a, in), Second(b, in), out[0]);
  };
  return call;
}

const reference::BinaryOp& BinaryFunction::arithmetic() const {
  const reference::BinaryOp* found = reference::FindBinary(name);
  return found != nullptr ? *found : *reference::FindBinary(op);
}

DType BinaryFunction::ResultType(const Argument& a, const Argument& b) const {
  return reference::ResultType(arithmetic(), a.operand(), b.operand());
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
  Call call = CallOf(*FindOp(name), {a});
  if (into == nullptr) return call;
  call.allocate = [a, *this](const Stream& stream, Views in) {
    return AsTensors(allocate(stream, First(a, in)));
  };
  call.into = [a, *this](const Stream& stream, Views in, Outputs out) {
    return into(stream, First(a, in), out[0]);
  };
  return call;
}

const reference::UnaryOp& UnaryFunction::arithmetic() const {
  return *reference::FindUnary(name);
}

}  // namespace gemops::test
