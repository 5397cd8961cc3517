#ifndef GEMOPS_REDUCE_NANSUM_H_
#define GEMOPS_REDUCE_NANSUM_H_

#include "gemops/reduce/reduction.h"

namespace gemops {

// As Sum, but a NaN counts as 0, and `out` must have the result's dtype. That
// cannot be bool for floats.
absl::StatusOr<Tensor> NanSum(const Stream& stream, const View& input,
                              DimSpan dims = {}, bool keepdim = false,
                              std::optional<DType> dtype = std::nullopt);
absl::Status NanSumInto(const Stream& stream, const View& input, DimSpan dims,
                        bool keepdim, std::optional<DType> dtype,
                        const Output& out);

}  // namespace gemops

#endif  // GEMOPS_REDUCE_NANSUM_H_
