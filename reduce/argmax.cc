#include "gemops/reduce/argmax.h"

#include "gemops/reduce/front_end.h"

namespace gemops {

GEMOPS_KERNEL(FirstGreatest, "max_with_index");

absl::Status ArgmaxInto(const Stream& stream, const View& input,
                        std::optional<int64_t> dim, bool keepdim,
                        const Output& out) {
  GEMOPS_OFFER(stream, "argmax", input, dim, keepdim, out);
  return reduce::FindIndex("argmax", kFirstGreatest, stream, input, dim,
                           keepdim, out);
}

absl::StatusOr<Tensor> Argmax(const Stream& stream, const View& input,
                              std::optional<int64_t> dim, bool keepdim) {
  return Allocating(ArgmaxInto, stream, input, dim, keepdim);
}

GEMOPS_ROWS(Declare<ArgmaxInto>("argmax(input, dim, keepdim)",
                                {.family = Family::kReduce,
                                 .dtypes = kNumberDTypes}))

}  // namespace gemops
