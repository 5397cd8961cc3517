#include "gemops/reduce/amax.h"

#include "gemops/reduce/front_end.h"

namespace gemops {

GEMOPS_KERNEL(Greatest, "max");

absl::Status AmaxInto(const Stream& stream, const View& input, DimSpan dims,
                      bool keepdim, const Output& out) {
  GEMOPS_OFFER(stream, "amax", input, dims, keepdim, out);
  return reduce::Reduce({.name = "amax",
                         .kernel = kGreatest,
                         .result = input.dtype(),
                         .needs_elements = true,
                         .fuses_as = ReduceOp::kMax},
                        stream, input, dims, keepdim, {.values = &out});
}

absl::StatusOr<Tensor> Amax(const Stream& stream, const View& input,
                            DimSpan dims, bool keepdim) {
  return Allocating(AmaxInto, stream, input, dims, keepdim);
}

GEMOPS_ROWS(Declare<AmaxInto>("amax(input, dim, keepdim)",
                              {.family = Family::kReduce}))

}  // namespace gemops
