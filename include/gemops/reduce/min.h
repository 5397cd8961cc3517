#ifndef GEMOPS_REDUCE_MIN_H_
#define GEMOPS_REDUCE_MIN_H_

#include "gemops/reduce/reduction.h"

namespace gemops {

// The least element, or NaN if there is one, as a 0-dim tensor of the
// input's dtype. An empty input is kInvalidArgument.
absl::StatusOr<Tensor> Min(const Stream& stream, const View& input);
absl::Status MinInto(const Stream& stream, const View& input,
                     const Output& out);

// Along `dim`: the first NaN, or else the first least element, in the
// input's dtype, and its int64 index. -0 ties with 0. A `dim` of size 0 is
// kOutOfRange.
absl::StatusOr<ValuesAndIndices> Min(const Stream& stream, const View& input,
                                     int64_t dim, bool keepdim = false);
absl::Status MinInto(const Stream& stream, const View& input, int64_t dim,
                     bool keepdim, const Output& values, const Output& indices);

}  // namespace gemops

#endif  // GEMOPS_REDUCE_MIN_H_
