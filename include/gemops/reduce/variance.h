// The variance of floats over `dims`, and its root: the sum of squares about
// the mean, over the number of elements less `correction`, or over 0 if that is
// more. Results have the input's dtype. None overflows, underflows or cancels
// on the way.

#ifndef GEMOPS_REDUCE_VARIANCE_H_
#define GEMOPS_REDUCE_VARIANCE_H_

#include <utility>

#include "gemops/reduce/reduction.h"

namespace gemops {

absl::StatusOr<Tensor> Var(const Stream& stream, const View& input,
                           DimSpan dims = {}, double correction = 1,
                           bool keepdim = false);
absl::Status VarInto(const Stream& stream, const View& input, DimSpan dims,
                     double correction, bool keepdim, const Output& out);

absl::StatusOr<Tensor> Std(const Stream& stream, const View& input,
                           DimSpan dims = {}, double correction = 1,
                           bool keepdim = false);
absl::Status StdInto(const Stream& stream, const View& input, DimSpan dims,
                     double correction, bool keepdim, const Output& out);

// The same, and then the mean.
absl::StatusOr<std::pair<Tensor, Tensor>> VarMean(const Stream& stream,
                                                  const View& input,
                                                  DimSpan dims = {},
                                                  double correction = 1,
                                                  bool keepdim = false);
absl::Status VarMeanInto(const Stream& stream, const View& input, DimSpan dims,
                         double correction, bool keepdim, const Output& out,
                         const Output& mean);

absl::StatusOr<std::pair<Tensor, Tensor>> StdMean(const Stream& stream,
                                                  const View& input,
                                                  DimSpan dims = {},
                                                  double correction = 1,
                                                  bool keepdim = false);
absl::Status StdMeanInto(const Stream& stream, const View& input, DimSpan dims,
                         double correction, bool keepdim, const Output& out,
                         const Output& mean);

}  // namespace gemops

#endif  // GEMOPS_REDUCE_VARIANCE_H_
