#include "gemops/reduce/min.h"

#include "gemops/reduce/front_end.h"

namespace gemops {

GEMOPS_KERNEL(Least, "min");
GEMOPS_KERNEL(FirstLeast, "min_with_index");

absl::Status MinInto(const Stream& stream, const View& input,
                     const Output& out) {
  GEMOPS_OFFER(stream, "min", input, out);
  return reduce::Reduce({.name = "min",
                         .kernel = kLeast,
                         .result = input.dtype(),
                         .needs_elements = true},
                        stream, input, {}, /*keepdim=*/false, {.values = &out});
}

absl::Status MinInto(const Stream& stream, const View& input, int64_t dim,
                     bool keepdim, const Output& values,
                     const Output& indices) {
  GEMOPS_OFFER(stream, "min", input, dim, keepdim, values, indices);
  return reduce::Reduce({.name = "min",
                         .kernel = kFirstLeast,
                         .result = input.dtype(),
                         .needs_elements = true},
                        stream, input, {dim}, keepdim, {&values, &indices});
}

absl::StatusOr<Tensor> Min(const Stream& stream, const View& input) {
  return internal::IntoNew(
      stream, [&](const Output& out) { return MinInto(stream, input, out); });
}

absl::StatusOr<ValuesAndIndices> Min(const Stream& stream, const View& input,
                                     int64_t dim, bool keepdim) {
  return internal::IntoNew(
      stream, [&](const Output& values, const Output& indices) {
        return MinInto(stream, input, dim, keepdim, values, indices);
      });
}

GEMOPS_ROWS(Declare<reduce::OfEverything(MinInto)>("min(input)",
                                                   {.family = Family::kReduce}),
            Declare<reduce::AlongDim(MinInto)>("min(input, dim, keepdim)",
                                               {.family = Family::kReduce}))

}  // namespace gemops
