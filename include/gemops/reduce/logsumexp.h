#ifndef GEMOPS_REDUCE_LOGSUMEXP_H_
#define GEMOPS_REDUCE_LOGSUMEXP_H_

#include "gemops/reduce/reduction.h"

namespace gemops {

// The logarithm of the sum of the exponentials over `dims`, without overflow;
// -inf if there are no elements. Bools and ints give float32.
absl::StatusOr<Tensor> LogSumExp(const Stream& stream, const View& input,
                                 DimSpan dims = {}, bool keepdim = false);
absl::Status LogSumExpInto(const Stream& stream, const View& input,
                           DimSpan dims, bool keepdim, const Output& out);

}  // namespace gemops

#endif  // GEMOPS_REDUCE_LOGSUMEXP_H_
