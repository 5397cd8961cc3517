#ifndef GEMOPS_REDUCE_AMAX_H_
#define GEMOPS_REDUCE_AMAX_H_

#include "gemops/reduce/reduction.h"

namespace gemops {

// The greatest element over `dims`, or NaN if there is one, in the input's
// dtype. Reducing no elements is kOutOfRange, or kInvalidArgument if `dims` is
// empty.
absl::StatusOr<Tensor> Amax(const Stream& stream, const View& input,
                            DimSpan dims = {}, bool keepdim = false);
absl::Status AmaxInto(const Stream& stream, const View& input, DimSpan dims,
                      bool keepdim, const Output& out);

}  // namespace gemops

#endif  // GEMOPS_REDUCE_AMAX_H_
