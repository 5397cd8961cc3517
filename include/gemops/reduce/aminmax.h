#ifndef GEMOPS_REDUCE_AMINMAX_H_
#define GEMOPS_REDUCE_AMINMAX_H_

#include <utility>

#include "absl/types/span.h"
#include "gemops/reduce/reduction.h"

namespace gemops {

// What Amin gives, and then what Amax does. Floats are read only once.
absl::StatusOr<std::pair<Tensor, Tensor>> Aminmax(const Stream& stream,
                                                  const View& input,
                                                  DimSpan dims = {},
                                                  bool keepdim = false);
absl::Status AminmaxInto(const Stream& stream, const View& input, DimSpan dims,
                         bool keepdim, const Output& least,
                         const Output& greatest);

// A vector of what Max gives for each of one or more inputs of one dtype.
// Floats take few launches.
absl::StatusOr<Tensor> MaxOfEach(const Stream& stream,
                                 absl::Span<const View> inputs);
absl::Status MaxOfEachInto(const Stream& stream, absl::Span<const View> inputs,
                           const Output& out);

}  // namespace gemops

#endif  // GEMOPS_REDUCE_AMINMAX_H_
