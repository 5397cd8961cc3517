#include "gemops/reduce/amin.h"

#include "gemops/reduce/front_end.h"

namespace gemops {

GEMOPS_KERNEL(Least, "min");

absl::Status AminInto(const Stream& stream, const View& input, DimSpan dims,
                      bool keepdim, const Output& out) {
  GEMOPS_OFFER(stream, "amin", input, dims, keepdim, out);
  return reduce::Reduce({.name = "amin",
                         .kernel = kLeast,
                         .result = input.dtype(),
                         .needs_elements = true,
                         .fuses_as = ReduceOp::kMin},
                        stream, input, dims, keepdim, {.values = &out});
}

absl::StatusOr<Tensor> Amin(const Stream& stream, const View& input,
                            DimSpan dims, bool keepdim) {
  return Allocating(AminInto, stream, input, dims, keepdim);
}

GEMOPS_ROWS(Declare<AminInto>("amin(input, dim, keepdim)",
                              {.family = Family::kReduce}))

}  // namespace gemops
