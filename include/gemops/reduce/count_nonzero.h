#ifndef GEMOPS_REDUCE_COUNT_NONZERO_H_
#define GEMOPS_REDUCE_COUNT_NONZERO_H_

#include "gemops/reduce/reduction.h"

namespace gemops {

// The number of non-zero elements over `dims`, as int64. NaN and denormals
// count; -0 does not.
absl::StatusOr<Tensor> CountNonzero(const Stream& stream, const View& input,
                                    DimSpan dims = {});
absl::Status CountNonzeroInto(const Stream& stream, const View& input,
                              DimSpan dims, const Output& out);

}  // namespace gemops

#endif  // GEMOPS_REDUCE_COUNT_NONZERO_H_
