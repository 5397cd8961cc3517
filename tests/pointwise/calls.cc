#include "tests/pointwise/calls.h"

#include <algorithm>
#include <cstdint>
#include <memory>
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

bool TakesMask(const Op& op) {
  return std::ranges::count(op.parameters(), Parameter::Type::kCondition,
                            &Parameter::type) > 0;
}

// The last of `in` is the mask, if the op takes one.
std::vector<gemops::Argument> PlainArguments(const Op& op, Views in,
                                             bool defaults) {
  using enum Parameter::Type;
  static constexpr int64_t kInts[] = {0, 1, 2};
  std::vector<gemops::Argument> arguments;
  size_t next = 0;
  for (const auto& [name, type, has_default] : op.parameters()) {
    gemops::Argument& argument = arguments.emplace_back();
    const bool is_bound =
        name == "min" || name == "max" || name.ends_with("inf");
    const bool is_needed =
        is_bound || name == "shifts" || op.name == "logsumexp";
    if (has_default && defaults && !is_needed) continue;
    if (type == kNumber || name == "value") {
      argument = Operand(name == "min_val" || name == "start" ? 1 : 2);
      if (name == "eps") argument = Operand(0.25);
    } else if (type == kTensor || type == kOperand) {
      argument = Operand(in[next++ % (in.size() - (TakesMask(op) ? 1 : 0))]);
    }
    if (type == kCondition) argument = Operand(in.back());
    if (type == kTensors) argument = ViewList(in);
    if (type == kInt || type == kDims) {
      const bool is_zero = name == "reduction" || name == "decimals";
      argument = DimSpan(kInts + (is_zero ? 0 : 1), name == "pad" ? 2 : 1);
    }
    if (type == kFlag) argument = true;
    if (type == kDType) argument = DType::kFloat64;
    if (type == kWord) {
      argument = std::string_view(name == "approximate" ? "tanh" : "floor");
    }
  }
  return arguments;
}

// `bind` makes the arguments from the call's inputs.
template <class Binder>
Call ThroughTable(const Op& op, const Binder& bind) {
  Call call;
  // floor_divide is a mode of div, and its errors say so.
  call.op = op.name == "floor_divide" ? "div" : op.name;
  if (op.name == "linalg_vector_norm") call.op = "vector_norm";
  call.output_count = static_cast<int>(op.outputs);
  call.into = [&op, bind](const Stream& stream, Views in, Outputs out) {
    return op.run(stream, bind(in).data(), out.data());
  };
  call.allocate = [&op, into = call.into](const Stream& stream, Views in) {
    if (op.outputs == 1) {
      return AsTensors(internal::IntoNew(
          stream, [&](const Output& out) { return into(stream, in, {out}); }));
    }
    auto pair = internal::IntoNewPair(
        stream, [&](const Output& first, const Output& second) {
          return into(stream, in, {first, second});
        });
    return pair.ok() ? Moved(pair->first, pair->second) : pair.status();
  };
  call.reference = [&op, bind](Views in, std::optional<DType> out) {
    return reference::ExpectedOf(op, bind(in).data(), out);
  };
  return call;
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
  Call call = ThroughTable(
      op, [operands, last](Views in) { return Bind(operands, in, last); });
  for (const Argument& each : operands) {
    absl::StrAppend(&call.arguments, Describe(each), " ");
    if (IsStaged(each)) call.inputs.push_back(*each.array);
  }
  return call;
}

Call PlainCallOf(const Op& op, const std::vector<Array>& arrays,
                 const Array& mask, bool defaults) {
  Call call = ThroughTable(op, [&op, defaults](Views in) {
    return PlainArguments(op, in, defaults);
  });
  call.inputs = arrays;
  if (TakesMask(op)) call.inputs.push_back(mask);
  return call;
}

Call CallOver(const Op& op, const Array& x, DimSpan dims,
              std::optional<double> number) {
  const auto kept = std::make_shared<Dims>(dims.begin(), dims.end());
  Call call = ThroughTable(op, [&op, kept, number](Views in) {
    std::vector<gemops::Argument> arguments = {Operand(in[0])};
    for (const Parameter& parameter : op.parameters().subspan(1)) {
      gemops::Argument& argument = arguments.emplace_back();
      if (parameter.name == "dim") argument = DimSpan(*kept);
      if (parameter.type == Parameter::Type::kNumber && number) {
        argument = Operand(*number);
      }
    }
    return arguments;
  });
  call.arguments = Format(dims);
  call.inputs = {x};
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
