#include "gemops/reduce/argmin.h"

#include "gemops/reduce/front_end.h"

namespace gemops {

GEMOPS_KERNEL(FirstLeast, "min_with_index");

absl::Status ArgminInto(const Stream& stream, const View& input,
                        std::optional<int64_t> dim, bool keepdim,
                        const Output& out) {
  GEMOPS_OFFER(stream, "argmin", input, dim, keepdim, out);
  return reduce::FindIndex("argmin", kFirstLeast, stream, input, dim, keepdim,
                           out);
}

absl::StatusOr<Tensor> Argmin(const Stream& stream, const View& input,
                              std::optional<int64_t> dim, bool keepdim) {
  return Allocating(ArgminInto, stream, input, dim, keepdim);
}

GEMOPS_ROWS(Declare<ArgminInto>("argmin(input, dim, keepdim)",
                                {.family = Family::kReduce,
                                 .dtypes = kNumberDTypes}))

}  // namespace gemops
