#include "gemops/reduce/sum.h"

#include "gemops/reduce/front_end.h"

namespace gemops {

GEMOPS_KERNEL(Summation, "sum");

absl::Status SumInto(const Stream& stream, const View& input, DimSpan dims,
                     bool keepdim, std::optional<DType> dtype,
                     const Output& out) {
  GEMOPS_OFFER(stream, "sum", input, dims, keepdim, dtype, out);
  reduce::ReduceRules rules =
      reduce::SumRules("sum", kSummation, input.dtype(), dtype);
  rules.fuses_as = ReduceOp::kSum;
  return reduce::Reduce(rules, stream, input, dims, keepdim, {.values = &out});
}

absl::StatusOr<Tensor> Sum(const Stream& stream, const View& input,
                           DimSpan dims, bool keepdim,
                           std::optional<DType> dtype) {
  return Allocating(SumInto, stream, input, dims, keepdim, dtype);
}

GEMOPS_ROWS(Declare<SumInto>("sum(input, dim, keepdim, dtype)",
                             {.family = Family::kReduce}))

}  // namespace gemops
