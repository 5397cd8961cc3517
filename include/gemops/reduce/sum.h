#ifndef GEMOPS_REDUCE_SUM_H_
#define GEMOPS_REDUCE_SUM_H_

#include "gemops/reduce/reduction.h"

namespace gemops {

// The sum over `dims`; 0 if there are no elements. Ints wrap.
//
// The result has `dtype`, else int64 for bool or int input, else the input's
// dtype. The input converts to that first. A given `out` sets the result's
// dtype, and must agree with `dtype`.
absl::StatusOr<Tensor> Sum(const Stream& stream, const View& input,
                           DimSpan dims = {}, bool keepdim = false,
                           std::optional<DType> dtype = std::nullopt);
absl::Status SumInto(const Stream& stream, const View& input, DimSpan dims,
                     bool keepdim, std::optional<DType> dtype,
                     const Output& out);

}  // namespace gemops

#endif  // GEMOPS_REDUCE_SUM_H_
