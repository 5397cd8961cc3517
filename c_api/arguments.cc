#include "c_api/arguments.h"

#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "gemops/c_api/fusion_text.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/dlpack.h"
#include "gemops/ops/named.h"

namespace gemops::c_api {
namespace {

using enum Parameter::Type;

template <class... Kinds>
constexpr uint32_t SetOf(Kinds... kinds) {
  return ((1U << kinds) | ...);
}

struct Wanted {
  uint32_t kinds;
  std::string_view description;
};

Wanted WantedFor(Parameter::Type type) {
  constexpr uint32_t kNumbers =
      SetOf(GEMOPS_ARG_BOOL, GEMOPS_ARG_INT, GEMOPS_ARG_REAL);
  switch (type) {
    case kTensor:
    case kUpdated:
      return {SetOf(GEMOPS_ARG_TENSOR), "a tensor"};
    case kOperand:
    case kCondition:
      return {SetOf(GEMOPS_ARG_TENSOR) | kNumbers, "a tensor or a number"};
    case kNumber:
      return {kNumbers, "a number"};
    case kTensors:
      return {SetOf(GEMOPS_ARG_TENSORS), "a list of tensors"};
    case kInt:
      return {SetOf(GEMOPS_ARG_INT), "an int"};
    case kFlag:
      return {SetOf(GEMOPS_ARG_BOOL, GEMOPS_ARG_INT), "a bool"};
    case kDType:
      return {SetOf(GEMOPS_ARG_WORD), "a dtype"};
    case kWord:
      return {SetOf(GEMOPS_ARG_WORD), "a word"};
    default:
      return {SetOf(GEMOPS_ARG_INT, GEMOPS_ARG_INTS),
              "an int or a list of ints"};
  }
}

absl::Status Check(const gemops_arg& arg, const Parameter& parameter) {
  if (arg.kind == GEMOPS_ARG_DEFAULT) {
    return parameter.has_default ? absl::OkStatus()
                                 : absl::InvalidArgumentError("it is missing");
  }
  const Wanted wanted = WantedFor(parameter.type);
  if (arg.kind < 0 || arg.kind > GEMOPS_ARG_TENSORS ||
      (wanted.kinds & SetOf(arg.kind)) == 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("it must be ", wanted.description));
  }
  const bool is_list =
      arg.kind == GEMOPS_ARG_INTS || arg.kind == GEMOPS_ARG_TENSORS;
  if (is_list && arg.integer < 0) {
    return absl::InvalidArgumentError("its length is negative");
  }
  const bool points =
      is_list ? arg.integer > 0
              : arg.kind == GEMOPS_ARG_WORD || arg.kind == GEMOPS_ARG_TENSOR;
  return points && arg.data == nullptr
             ? absl::InvalidArgumentError("it is null")
             : absl::OkStatus();
}

// Keeps the views that a call's arguments refer to.
class Converter {
 public:
  explicit Converter(size_t arg_count) { views_.reserve(arg_count); }

  absl::StatusOr<Argument> Convert(const gemops_arg& arg,
                                   const Parameter& parameter) {
    GEMOPS_RETURN_IF_ERROR(Check(arg, parameter));
    if (arg.kind == GEMOPS_ARG_DEFAULT) return Argument();
    switch (parameter.type) {
      case kTensors:
        return ListOf(arg);
      case kInt:
      case kDims:
      case kMask:
        return Argument(
            arg.kind == GEMOPS_ARG_INT
                ? DimSpan(&arg.integer, 1)
                : DimSpan(static_cast<const int64_t*>(arg.data), arg.integer));
      case kFlag:
        return Argument(arg.integer != 0);
      case kWord:
        return Argument(WordOf(arg));
      case kDType:
        if (const auto dtype = DTypeNamed(WordOf(arg))) return Argument(*dtype);
        return absl::InvalidArgumentError(
            absl::StrCat("there is no dtype ", WordOf(arg)));
      default:
        return OperandOf(arg);
    }
  }

 private:
  static std::string_view WordOf(const gemops_arg& arg) {
    return static_cast<const char*>(arg.data);
  }

  absl::StatusOr<Argument> OperandOf(const gemops_arg& arg) {
    if (arg.kind == GEMOPS_ARG_BOOL) return Argument(Operand(arg.integer != 0));
    if (arg.kind == GEMOPS_ARG_INT) return Argument(Operand(arg.integer));
    if (arg.kind == GEMOPS_ARG_REAL) return Argument(Operand(arg.real));
    GEMOPS_DECLARE_OR_RETURN(
        view, FromDLPack(*static_cast<const DLTensor*>(arg.data)));
    return Argument(Operand(views_.emplace_back(view)));
  }

  absl::StatusOr<Argument> ListOf(const gemops_arg& arg) {
    std::vector<View>& list = lists_.emplace_front();
    for (const DLTensor& each :
         absl::MakeSpan(static_cast<const DLTensor*>(arg.data), arg.integer)) {
      GEMOPS_DECLARE_OR_RETURN(view, FromDLPack(each));
      list.push_back(view);
    }
    return Argument(ViewList(list));
  }

  absl::InlinedVector<View, 6> views_;
  std::forward_list<std::vector<View>> lists_;
};

}  // namespace

absl::Status Run(const Op& op, const Stream& stream,
                 absl::Span<const gemops_arg> args,
                 absl::Span<const Output> outputs) {
  if (args.size() > op.parameter_count) {
    return absl::InvalidArgumentError(
        absl::StrCat(op.name, " takes ", op.parameter_count, " arguments, not ",
                     args.size()));
  }
  Converter converter(args.size());
  const gemops_arg left_off = gemops_default();
  absl::InlinedVector<Argument, kMaxArguments> arguments;
  for (size_t i = 0; const Parameter& parameter : op.parameters()) {
    const absl::StatusOr<Argument> argument =
        converter.Convert(i < args.size() ? args[i++] : left_off, parameter);
    if (!argument.ok()) {
      return Named(op.name, Named(parameter.name, argument.status()));
    }
    arguments.push_back(*argument);
  }
  return op.run(stream, arguments.data(), outputs.data());
}

absl::Status Run(const fuse::Fused& fused, const Stream& stream,
                 absl::Span<const gemops_arg> args,
                 absl::Span<const Output> outputs) {
  Converter converter(args.size());
  absl::InlinedVector<Operand, 8> inputs;
  for (const gemops_arg& arg : args) {
    const absl::StatusOr<Argument> argument =
        converter.Convert(arg, {"", kOperand, /*has_default=*/false});
    if (!argument.ok()) {
      return Named(absl::StrCat("input ", inputs.size()), argument.status());
    }
    inputs.push_back(std::get<Operand>(*argument));
  }
  return fused.Into(stream, inputs, outputs);
}

}  // namespace gemops::c_api
