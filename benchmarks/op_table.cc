#include "benchmarks/op_table.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"

namespace gemops::benchmarks {
namespace {

using enum Op::Takes;
using enum reference::End;

constexpr int kAnyDims = std::numeric_limits<int>::max();

absl::StatusOr<Results> ToResults(absl::StatusOr<Tensor> result) {
  GEMOPS_RETURN_IF_ERROR(result.status());
  Results results;
  results.push_back(*std::move(result));
  return results;
}

absl::StatusOr<Results> ToResults(absl::StatusOr<ValuesAndIndices> result) {
  GEMOPS_RETURN_IF_ERROR(result.status());
  Results results;
  results.push_back(std::move(result->values));
  results.push_back(std::move(result->indices));
  return results;
}

const reference::BinaryOp& Division(Rounding rounding) {
  if (rounding == Rounding::kNone) return reference::kTrueDiv;
  return rounding == Rounding::kTrunc ? reference::kTruncDiv
                                      : reference::kFloorDiv;
}

std::optional<int64_t> OneDim(const Arguments& args) {
  return args.dims.empty() ? std::nullopt : std::optional(args.dims[0]);
}

reference::Number NumberOf(const Operand& operand) {
  return reference::At(operand.scalar().view(), {});
}

// The rows of ops that are called alike.

template <auto kFunction, const reference::UnaryOp& kReference>
constexpr Op Unary(std::string_view name) {
  return {name, kOneTensor, 0,
          [](const Stream& stream, const Operands& in, const Arguments&) {
            return ToResults(kFunction(stream, in[0]));
          },
          [](const Operands& in, const Arguments&) -> Expectations {
            return {reference::Unary(kReference, in[0])};
          }};
}

template <auto kFunction, const reference::BinaryOp& kReference>
constexpr Op Binary(std::string_view name) {
  return {name, kTwoOperands, 0,
          [](const Stream& stream, const Operands& in, const Arguments&) {
            return ToResults(kFunction(stream, in[0], in[1]));
          },
          [](const Operands& in, const Arguments&) -> Expectations {
            return {reference::Binary(kReference, in[0], in[1])};
          }};
}

template <auto kFunction, int kSign>
constexpr Op Scaled(std::string_view name) {
  return {name, kTwoOperands, 0,
          [](const Stream& stream, const Operands& in, const Arguments& args) {
            return ToResults(kFunction(stream, in[0], in[1], args.alpha));
          },
          [](const Operands& in, const Arguments& args) -> Expectations {
            return {reference::ScaledSum(in[0], in[1], kSign * args.alpha)};
          }};
}

template <auto kFunction, auto kReference>
constexpr Op Total(std::string_view name) {
  return {
      name, kOneTensor, kAnyDims,
      [](const Stream& stream, const Operands& in, const Arguments& args) {
        return ToResults(kFunction(stream, in.views()[0], args.dims,
                                   args.keepdim, args.dtype));
      },
      [](const Operands& in, const Arguments& args) -> Expectations {
        return {kReference(in.views()[0], args.dims, args.keepdim, args.dtype)};
      }};
}

template <auto kFunction>
absl::StatusOr<Results> OverDims(const Stream& stream, const Operands& in,
                                 const Arguments& args) {
  return ToResults(kFunction(stream, in.views()[0], args.dims, args.keepdim));
}

template <auto kFunction>
absl::StatusOr<Results> OverOneDim(const Stream& stream, const Operands& in,
                                   const Arguments& args) {
  return ToResults(
      kFunction(stream, in.views()[0], OneDim(args), args.keepdim));
}

template <auto kReference>
Expectations Truth(const Operands& in, const Arguments& args) {
  return {kReference(in.views()[0], args.dims, args.keepdim, std::nullopt)};
}

template <reference::End kEnd, auto... kReferences>
Expectations Find(const Operands& in, const Arguments& args) {
  return {kReferences(kEnd, in.views()[0], args.dims, args.keepdim)...};
}

template <reference::End kEnd>
constexpr Op Extreme(std::string_view name) {
  return {
      name, kOneTensor, 1,
      [](const Stream& stream, const Operands& in, const Arguments& args) {
        const View& x = in.views()[0];
        if (args.dims.empty()) {
          return ToResults(kEnd == kGreatest ? Max(stream, x) : Min(stream, x));
        }
        return ToResults(kEnd == kGreatest
                             ? Max(stream, x, args.dims[0], args.keepdim)
                             : Min(stream, x, args.dims[0], args.keepdim));
      },
      [](const Operands& in, const Arguments& args) {
        return args.dims.empty()
                   ? Find<kEnd, reference::Extremum>(in, {})
                   : Find<kEnd, reference::FirstValue, reference::FirstIndex>(
                         in, args);
      }};
}

template <auto kFunction, auto kReference>
constexpr Op Join(std::string_view name) {
  return {
      name, kTensors, 1,
      [](const Stream& stream, const Operands& in, const Arguments& args) {
        return ToResults(
            kFunction(stream, in.views(), OneDim(args).value_or(0)));
      },
      [](const Operands& in, const Arguments& args) -> Expectations {
        return {kReference(in.views(), OneDim(args).value_or(0), std::nullopt)};
      }};
}

constexpr Op kOps[] = {
    {"count_nonzero", kOneTensor, kAnyDims,
     [](const Stream& stream, const Operands& in, const Arguments& args) {
       return ToResults(CountNonzero(stream, in.views()[0], args.dims));
     },
     [](const Operands& in, const Arguments& args) -> Expectations {
       return {reference::CountNonzero(in.views()[0], args.dims)};
     }},
    {"any", kOneTensor, kAnyDims, OverDims<Any>, Truth<reference::Any>},
    {"all", kOneTensor, kAnyDims, OverDims<All>, Truth<reference::All>},
    Extreme<kGreatest>("max"),
    Extreme<kLeast>("min"),
    {"amax", kOneTensor, kAnyDims, OverDims<Amax>,
     Find<kGreatest, reference::Extremum>},
    {"amin", kOneTensor, kAnyDims, OverDims<Amin>,
     Find<kLeast, reference::Extremum>},
    {"argmax", kOneTensor, 1, OverOneDim<Argmax>,
     Find<kGreatest, reference::FirstIndex>},
    {"argmin", kOneTensor, 1, OverOneDim<Argmin>,
     Find<kLeast, reference::FirstIndex>},
    Total<Sum, reference::Sum>("sum"),
    Total<Mean, reference::Mean>("mean"),
    {"div", kTwoOperands, 0,
     [](const Stream& stream, const Operands& in, const Arguments& args) {
       return ToResults(Div(stream, in[0], in[1], args.rounding));
     },
     [](const Operands& in, const Arguments& args) -> Expectations {
       return {reference::Binary(Division(args.rounding), in[0], in[1])};
     }},
    Binary<FloorDiv, reference::kFloorDiv>("floor_divide"),
    Scaled<Add, 1>("add"),
    Scaled<Sub, -1>("sub"),
    Binary<Remainder, reference::kRemainder>("remainder"),
    Binary<Fmod, reference::kFmod>("fmod"),
    Binary<Mul, reference::kMul>("mul"),
    Binary<Maximum, reference::kMaximum>("maximum"),
    Binary<Minimum, reference::kMinimum>("minimum"),
    Unary<Neg, reference::kNeg>("neg"),
    Unary<Abs, reference::kAbs>("abs"),
    Unary<Reciprocal, reference::kReciprocal>("reciprocal"),
    Unary<Sqrt, reference::kSqrt>("sqrt"),
    Unary<Rsqrt, reference::kRsqrt>("rsqrt"),
    Unary<Exp, reference::kExp>("exp"),
    Join<Cat, reference::Cat>("cat"),
    Join<Stack, reference::Stack>("stack"),
    {"copy", kOneTensor, 0,
     [](const Stream& stream, const Operands& in, const Arguments& args) {
       return ToResults(Copy(stream, in.views()[0], args.dtype));
     },
     [](const Operands& in, const Arguments& args) -> Expectations {
       const View& source = in.views()[0];
       return {reference::Copy(source, args.dtype.value_or(source.dtype()))};
     }},
    {"fill", kOneNumber, 0,
     [](const Stream& stream, const Operands& in, const Arguments& args) {
       return ToResults(Fill(stream, in[0].scalar(),
                             args.dtype.value_or(DType::kFloat32), args.sizes));
     },
     [](const Operands& in, const Arguments& args) -> Expectations {
       return {reference::Fill(
           NumberOf(in[0]), args.dtype.value_or(DType::kFloat32), args.sizes)};
     }},
};

bool Suits(const Op& op, const Case& benchmark) {
  if (std::ssize(benchmark.arguments.dims) > op.max_dims) return false;
  if (op.takes == kTwoOperands) return benchmark.operands.size() == 2;
  if (op.takes != kTensors && benchmark.operands.size() != 1) return false;
  return std::ranges::all_of(benchmark.operands, [&](const auto& operand) {
    return std::holds_alternative<Scalar>(operand) == (op.takes == kOneNumber);
  });
}

}  // namespace

absl::StatusOr<const Op*> FindOp(const Case& benchmark) {
  const Op* op = std::ranges::find(kOps, benchmark.op, &Op::name);
  if (op == std::end(kOps)) {
    return absl::InvalidArgumentError(
        absl::StrCat("there is no op '", benchmark.op, "'"));
  }
  if (!Suits(*op, benchmark)) {
    return absl::InvalidArgumentError(
        absl::StrCat(op->name, " does not take these operands and dims"));
  }
  return op;
}

}  // namespace gemops::benchmarks
