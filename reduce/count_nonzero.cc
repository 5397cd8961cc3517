#include "gemops/reduce/count_nonzero.h"

#include "gemops/reduce/front_end.h"

namespace gemops {

GEMOPS_KERNEL(NonzeroCount, "count_nonzero");

absl::Status CountNonzeroInto(const Stream& stream, const View& input,
                              DimSpan dims, const Output& out) {
  GEMOPS_OFFER(stream, "count_nonzero", input, dims, out);
  return reduce::Reduce({.name = "count_nonzero",
                         .kernel = kNonzeroCount,
                         .result = DType::kInt64},
                        stream, input, dims, /*keepdim=*/false,
                        {.values = &out});
}

absl::StatusOr<Tensor> CountNonzero(const Stream& stream, const View& input,
                                    DimSpan dims) {
  return Allocating(CountNonzeroInto, stream, input, dims);
}

GEMOPS_ROWS(Declare<CountNonzeroInto>("count_nonzero(input, dim)",
                                      {.family = Family::kReduce,
                                       .tests_bits = true}))

}  // namespace gemops
