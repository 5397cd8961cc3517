#include "gemops/reduce/all.h"

#include "gemops/reduce/front_end.h"

namespace gemops {

GEMOPS_KERNEL(NonzeroCount, "count_nonzero");

absl::Status AllInto(const Stream& stream, const View& input, DimSpan dims,
                     bool keepdim, const Output& out) {
  GEMOPS_OFFER(stream, "all", input,
               dims.empty() ? std::nullopt : std::optional(dims), keepdim, out);
  return reduce::Reduce(
      reduce::TruthRules("all", kNonzeroCount, Finish::kAll, input.dtype()),
      stream, input, dims, keepdim, {.values = &out});
}

absl::StatusOr<Tensor> All(const Stream& stream, const View& input,
                           DimSpan dims, bool keepdim) {
  return Allocating(AllInto, stream, input, dims, keepdim);
}

GEMOPS_ROWS(Declare<reduce::OverListedDims<AllInto>>("all(input, dim, keepdim)",
                                                     {.family = Family::kReduce,
                                                      .tests_bits = true}))

}  // namespace gemops
