#include "tests/reference/by_row.h"

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/reference/formulas.h"

namespace gemops::reference {
namespace {

using Results = std::vector<Expected>;

// A call's arguments, by position or by name.
class Given {
 public:
  Given(const Op& op, const Argument* arguments)
      : op_(op), arguments_(arguments) {}

  const Operand& operand(int i) const {
    return std::get<Operand>(arguments_[i]);
  }

  template <class T>
  std::optional<T> Named(std::string_view name) const {
    for (size_t i = 0; i < op_.parameter_count; ++i) {
      const T* value = std::get_if<T>(&arguments_[i]);
      if (value != nullptr && op_.parameters()[i].name == name) return *value;
    }
    return std::nullopt;
  }

 private:
  const Op& op_;
  const Argument* arguments_;
};

Number NumberOf(const Operand& operand) {
  return At(operand.scalar().view(), {});
}

Results OfPointwise(std::string_view name, const Given& given,
                    std::optional<DType> out) {
  if (const UnaryOp* op = FindUnary(name)) {
    return {Unary(*op, given.operand(0), out)};
  }
  if (name == "where") {
    return {Where(given.operand(0), given.operand(1), given.operand(2))};
  }
  if (name == "frexp") {
    return {Mantissa(given.operand(0)), BinaryExponent(given.operand(0))};
  }
  if (const auto alpha = given.Named<Operand>("alpha")) {
    const Scalar factor = name == "sub" ? -alpha->scalar() : alpha->scalar();
    return {
        ScaledSum(given.operand(0), given.operand(1), NumberOf(factor), out)};
  }
  const auto mode = given.Named<std::string_view>("rounding_mode");
  if (const BinaryOp* op = FindBinary(mode ? absl::StrCat(name, "_", *mode)
                                           : std::string(name))) {
    return {Binary(*op, given.operand(0), given.operand(1), out)};
  }
  return {};
}

Results OfReduction(const Op& op, const Given& given,
                    std::optional<DType> out) {
  const std::string_view name = op.name;
  const View& x = *given.operand(0).view();
  const DimSpan dims = given.Named<DimSpan>("dim").value_or(DimSpan());
  const bool keepdim = given.Named<bool>("keepdim").value_or(false);
  const std::optional<DType> dtype = out ? out : given.Named<DType>("dtype");
  const End end = name.ends_with("max") ? End::kGreatest : End::kLeast;
  if (name == "count_nonzero") return {CountNonzero(x, dims)};
  if (name == "any") return {Any(x, dims, keepdim, out)};
  if (name == "all") return {All(x, dims, keepdim, out)};
  if (name == "sum") return {Sum(x, dims, keepdim, dtype)};
  if (name == "mean") return {Mean(x, dims, keepdim, dtype)};
  if (name == "argmax" || name == "argmin") {
    return {FirstIndex(end, x, dims, keepdim)};
  }
  if (name != "max" && name != "min" && name != "amax" && name != "amin") {
    return {};
  }
  if (op.outputs == 1) return {Extremum(end, x, dims, keepdim)};
  return {FirstValue(end, x, dims, keepdim), FirstIndex(end, x, dims, keepdim)};
}

Results OfMove(std::string_view name, const Given& given) {
  const View& x = *given.operand(0).view();
  const auto dims = [&](std::string_view which) {
    return given.Named<DimSpan>(which).value_or(DimSpan());
  };
  if (name == "copy_") return {Copy(*given.operand(1).view(), x.dtype())};
  if (name == "fill_") {
    return {Fill(NumberOf(given.operand(1)), x.dtype(), x.sizes())};
  }
  if (name == "zero_") return {Fill(0, x.dtype(), x.sizes())};
  if (name == "flip") return {Flip(x, dims("dims"))};
  if (name == "roll") return {Roll(x, dims("shifts"), dims("dims"))};
  if (name == "constant_pad_nd") {
    return {Pad(x, dims("pad"), NumberOf(given.operand(2)))};
  }
  if (name != "tril" && name != "triu") return {};
  return {Triangle(x, name == "triu", dims("diagonal").front())};
}

Results OfShapeOp(std::string_view name, const Given& given,
                  std::optional<DType> out) {
  const std::optional<DType> dtype = out ? out : given.Named<DType>("dtype");
  if (name == "copy") {
    const View& source = *given.operand(0).view();
    return {Copy(source, dtype.value_or(source.dtype()))};
  }
  if (name == "fill") {
    return {Fill(NumberOf(given.operand(0)), dtype.value_or(DType::kFloat32),
                 given.Named<DimSpan>("size").value_or(DimSpan()))};
  }
  if (name == "arange") {
    return {Arange(NumberOf(given.Named<Operand>("start").value_or(0)),
                   NumberOf(given.operand(1)),
                   NumberOf(given.Named<Operand>("step").value_or(1)), out)};
  }
  if (name != "cat" && name != "stack") return OfMove(name, given);
  const ViewList list = *given.Named<ViewList>("inputs");
  std::vector<View> inputs;
  inputs.reserve(list.size());
  for (size_t i = 0; i < list.size(); ++i) inputs.push_back(list[i]);
  const std::optional<DimSpan> dim = given.Named<DimSpan>("dim");
  return {(name == "cat" ? Cat : Stack)(inputs, dim ? dim->front() : 0, out)};
}

}  // namespace

Results ExpectedOf(const Op& op, const Argument* arguments,
                   std::optional<DType> out) {
  const Given given(op, arguments);
  if (const Formula* formula = FindFormula(op.name)) {
    return {ByFormula(*formula, op, arguments, out)};
  }
  switch (op.facts.family) {
    case Family::kLoss:
    case Family::kOptimize:
      return {};
    case Family::kPointwise:
      return OfPointwise(op.name, given, out);
    case Family::kReduce:
      return OfReduction(op, given, out);
    default:
      return OfShapeOp(op.name, given, out);
  }
}

}  // namespace gemops::reference
