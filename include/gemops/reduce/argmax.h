#ifndef GEMOPS_REDUCE_ARGMAX_H_
#define GEMOPS_REDUCE_ARGMAX_H_

#include "gemops/reduce/reduction.h"

namespace gemops {

// The int64 index of the first NaN, or else of the first greatest element:
// along `dim`, or without one among all elements in row-major order. Reducing
// no elements is kOutOfRange, and bool input kUnimplemented.
absl::StatusOr<Tensor> Argmax(const Stream& stream, const View& input,
                              std::optional<int64_t> dim = std::nullopt,
                              bool keepdim = false);
absl::Status ArgmaxInto(const Stream& stream, const View& input,
                        std::optional<int64_t> dim, bool keepdim,
                        const Output& out);

}  // namespace gemops

#endif  // GEMOPS_REDUCE_ARGMAX_H_
