#include "gemops/reduce/max.h"

#include "gemops/reduce/front_end.h"

namespace gemops {

GEMOPS_KERNEL(Greatest, "max");
GEMOPS_KERNEL(FirstGreatest, "max_with_index");

absl::Status MaxInto(const Stream& stream, const View& input,
                     const Output& out) {
  GEMOPS_OFFER(stream, "max", input, out);
  return reduce::Reduce({.name = "max",
                         .kernel = kGreatest,
                         .result = input.dtype(),
                         .needs_elements = true},
                        stream, input, {}, /*keepdim=*/false, {.values = &out});
}

absl::Status MaxInto(const Stream& stream, const View& input, int64_t dim,
                     bool keepdim, const Output& values,
                     const Output& indices) {
  GEMOPS_OFFER(stream, "max", input, dim, keepdim, values, indices);
  return reduce::Reduce({.name = "max",
                         .kernel = kFirstGreatest,
                         .result = input.dtype(),
                         .needs_elements = true},
                        stream, input, {dim}, keepdim, {&values, &indices});
}

absl::StatusOr<Tensor> Max(const Stream& stream, const View& input) {
  return internal::IntoNew(
      stream, [&](const Output& out) { return MaxInto(stream, input, out); });
}

absl::StatusOr<ValuesAndIndices> Max(const Stream& stream, const View& input,
                                     int64_t dim, bool keepdim) {
  return internal::IntoNew(
      stream, [&](const Output& values, const Output& indices) {
        return MaxInto(stream, input, dim, keepdim, values, indices);
      });
}

GEMOPS_ROWS(Declare<reduce::OfEverything(MaxInto)>("max(input)",
                                                   {.family = Family::kReduce}),
            Declare<reduce::AlongDim(MaxInto)>("max(input, dim, keepdim)",
                                               {.family = Family::kReduce}))

}  // namespace gemops
