#ifndef GEMOPS_REDUCE_MEAN_H_
#define GEMOPS_REDUCE_MEAN_H_

#include "gemops/reduce/reduction.h"

namespace gemops {

// The sum over `dims` divided by the count; NaN if that is 0.
//
// The result has `dtype`, which must be a float and must be given for bool or
// int input; otherwise the input's. The input converts to the result's dtype
// first, or to float32 if that has 16 bits. A given `out` sets the result's
// dtype, and must agree with `dtype`.
absl::StatusOr<Tensor> Mean(const Stream& stream, const View& input,
                            DimSpan dims = {}, bool keepdim = false,
                            std::optional<DType> dtype = std::nullopt);
absl::Status MeanInto(const Stream& stream, const View& input, DimSpan dims,
                      bool keepdim, std::optional<DType> dtype,
                      const Output& out);

}  // namespace gemops

#endif  // GEMOPS_REDUCE_MEAN_H_
