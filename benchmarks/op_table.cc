#include "benchmarks/op_table.h"

#include <algorithm>
#include <limits>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"

namespace gemops::benchmarks {
namespace {

using enum Op::Takes;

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

int64_t DimOrZero(const Arguments& args) {
  return args.dims.empty() ? 0 : args.dims[0];
}

constexpr Op kOps[] = {
    {"count_nonzero", kOneTensor, kAnyDims,
     [](const Stream& stream, const Operands& in, const Arguments& args) {
       return ToResults(CountNonzero(stream, in.views()[0], args.dims));
     },
     [](const Operands& in, const Arguments& args) -> Expectations {
       return {reference::CountNonzero(in.views()[0], args.dims)};
     }},
    {"max", kOneTensor, 1,
     [](const Stream& stream, const Operands& in, const Arguments& args) {
       if (args.dims.empty()) return ToResults(Max(stream, in.views()[0]));
       return ToResults(Max(stream, in.views()[0], args.dims[0], args.keepdim));
     },
     [](const Operands& in, const Arguments& args) -> Expectations {
       if (args.dims.empty()) return {reference::Max(in.views()[0])};
       return {
           reference::MaxValues(in.views()[0], args.dims[0], args.keepdim),
           reference::MaxIndices(in.views()[0], args.dims[0], args.keepdim)};
     }},
    {"mean", kOneTensor, kAnyDims,
     [](const Stream& stream, const Operands& in, const Arguments& args) {
       return ToResults(
           Mean(stream, in.views()[0], args.dims, args.keepdim, args.dtype));
     },
     [](const Operands& in, const Arguments& args) -> Expectations {
       return {
           reference::Mean(in.views()[0], args.dims, args.keepdim, args.dtype)};
     }},
    {"div", kTwoOperands, 0,
     [](const Stream& stream, const Operands& in, const Arguments& args) {
       return ToResults(Div(stream, in[0], in[1], args.rounding));
     },
     [](const Operands& in, const Arguments& args) -> Expectations {
       return {reference::Binary(Division(args.rounding), in[0], in[1])};
     }},
    {"floor_divide", kTwoOperands, 0,
     [](const Stream& stream, const Operands& in, const Arguments&) {
       return ToResults(FloorDiv(stream, in[0], in[1]));
     },
     [](const Operands& in, const Arguments&) -> Expectations {
       return {reference::Binary(reference::kFloorDiv, in[0], in[1])};
     }},
    {"remainder", kTwoOperands, 0,
     [](const Stream& stream, const Operands& in, const Arguments&) {
       return ToResults(Remainder(stream, in[0], in[1]));
     },
     [](const Operands& in, const Arguments&) -> Expectations {
       return {reference::Binary(reference::kRemainder, in[0], in[1])};
     }},
    {"cat", kTensors, 1,
     [](const Stream& stream, const Operands& in, const Arguments& args) {
       return ToResults(Cat(stream, in.views(), DimOrZero(args)));
     },
     [](const Operands& in, const Arguments& args) -> Expectations {
       return {reference::Cat(in.views(), DimOrZero(args))};
     }},
};

bool Suits(const Op& op, const Case& benchmark) {
  if (std::ssize(benchmark.arguments.dims) > op.max_dims) return false;
  if (op.takes == kTwoOperands) return benchmark.operands.size() == 2;
  if (op.takes == kOneTensor && benchmark.operands.size() != 1) return false;
  return std::ranges::all_of(benchmark.operands, [](const auto& operand) {
    return std::holds_alternative<Input>(operand);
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
