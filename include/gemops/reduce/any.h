#ifndef GEMOPS_REDUCE_ANY_H_
#define GEMOPS_REDUCE_ANY_H_

#include "gemops/reduce/reduction.h"

namespace gemops {

// Whether some element over `dims` is non-zero, as NaN is; false if there are
// none. The result is bool, or uint8 for uint8 input, and a given `out` may be
// either. An empty `dims` reduces every dim. Through the C API it reduces none,
// as in PyTorch.
absl::StatusOr<Tensor> Any(const Stream& stream, const View& input,
                           DimSpan dims = {}, bool keepdim = false);
absl::Status AnyInto(const Stream& stream, const View& input, DimSpan dims,
                     bool keepdim, const Output& out);

}  // namespace gemops

#endif  // GEMOPS_REDUCE_ANY_H_
