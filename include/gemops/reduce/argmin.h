#ifndef GEMOPS_REDUCE_ARGMIN_H_
#define GEMOPS_REDUCE_ARGMIN_H_

#include "gemops/reduce/reduction.h"

namespace gemops {

// The int64 index of the first NaN, or else of the first least element: along
// `dim`, or without one among all elements in row-major order. Reducing no
// elements is kOutOfRange, and bool input kUnimplemented.
absl::StatusOr<Tensor> Argmin(const Stream& stream, const View& input,
                              std::optional<int64_t> dim = std::nullopt,
                              bool keepdim = false);
absl::Status ArgminInto(const Stream& stream, const View& input,
                        std::optional<int64_t> dim, bool keepdim,
                        const Output& out);

}  // namespace gemops

#endif  // GEMOPS_REDUCE_ARGMIN_H_
