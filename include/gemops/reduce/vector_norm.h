// The norm of floats: the sum of each magnitude to the power of `order`, to the
// power of its inverse. An order of 0 counts the elements that are not zero,
// and one of ±inf finds the greatest or the least magnitude. An infinite or
// negative order needs elements. No power overflows or underflows on the way.
//
// The result has `dtype`, which holds every value of the input's, or else that.

#ifndef GEMOPS_REDUCE_VECTOR_NORM_H_
#define GEMOPS_REDUCE_VECTOR_NORM_H_

#include "absl/types/span.h"
#include "gemops/reduce/reduction.h"

namespace gemops {

absl::StatusOr<Tensor> VectorNorm(const Stream& stream, const View& input,
                                  double order = 2, DimSpan dims = {},
                                  bool keepdim = false,
                                  std::optional<DType> dtype = std::nullopt);
absl::Status VectorNormInto(const Stream& stream, const View& input,
                            double order, DimSpan dims, bool keepdim,
                            std::optional<DType> dtype, const Output& out);

// A vector of the norms of one or more whole inputs of one dtype, in few
// launches.
absl::StatusOr<Tensor> NormOfEach(const Stream& stream,
                                  absl::Span<const View> inputs,
                                  double order = 2,
                                  std::optional<DType> dtype = std::nullopt);
absl::Status NormOfEachInto(const Stream& stream, absl::Span<const View> inputs,
                            double order, std::optional<DType> dtype,
                            const Output& out);

}  // namespace gemops

#endif  // GEMOPS_REDUCE_VECTOR_NORM_H_
