#include "gemops/reduce/any.h"

#include "gemops/reduce/front_end.h"

namespace gemops {

GEMOPS_KERNEL(NonzeroCount, "count_nonzero");

absl::Status AnyInto(const Stream& stream, const View& input, DimSpan dims,
                     bool keepdim, const Output& out) {
  GEMOPS_OFFER(stream, "any", input,
               dims.empty() ? std::nullopt : std::optional(dims), keepdim, out);
  return reduce::Reduce(
      reduce::TruthRules("any", kNonzeroCount, Finish::kAny, input.dtype()),
      stream, input, dims, keepdim, {.values = &out});
}

absl::StatusOr<Tensor> Any(const Stream& stream, const View& input,
                           DimSpan dims, bool keepdim) {
  return Allocating(AnyInto, stream, input, dims, keepdim);
}

GEMOPS_ROWS(Declare<reduce::OverListedDims<AnyInto>>("any(input, dim, keepdim)",
                                                     {.family = Family::kReduce,
                                                      .tests_bits = true}))

}  // namespace gemops
