#include "gemops/reduce/nansum.h"

#include "gemops/reduce/front_end.h"

namespace gemops {

GEMOPS_KERNEL(Summation, "sum");
GEMOPS_KERNEL(NumberSummation, "nansum");

absl::Status NanSumInto(const Stream& stream, const View& input, DimSpan dims,
                        bool keepdim, std::optional<DType> dtype,
                        const Output& out) {
  GEMOPS_OFFER(stream, "nansum", input, dims, keepdim, dtype, out);
  reduce::ReduceRules rules =
      reduce::SumRules("nansum", kSummation, input.dtype(), dtype);
  if (rules.result == DType::kBool && IsFloating(input.dtype())) {
    return absl::UnimplementedError(
        "nansum: not implemented from floats to bool");
  }
  // A NaN that becomes an int is 0 already.
  if (IsFloating(input.dtype()) && IsFloating(rules.result)) {
    rules.kernel = kNumberSummation;
  }
  rules.follows_out = false;
  return reduce::Reduce(rules, stream, input, dims, keepdim, {.values = &out});
}

absl::StatusOr<Tensor> NanSum(const Stream& stream, const View& input,
                              DimSpan dims, bool keepdim,
                              std::optional<DType> dtype) {
  return Allocating(NanSumInto, stream, input, dims, keepdim, dtype);
}

GEMOPS_ROWS(Declare<NanSumInto>("nansum(input, dim, keepdim, dtype)",
                                {.family = Family::kReduce}))

}  // namespace gemops
