// The mean or sum of a regression loss, without storing each element's.

#ifndef GEMOPS_LOSS_TOTAL_ERROR_H_
#define GEMOPS_LOSS_TOTAL_ERROR_H_

#include <limits>

#include "absl/status/status.h"
#include "gemops/device/stream.h"
#include "gemops/ops/loss_reduction.h"
#include "gemops/ops/operand.h"
#include "gemops/ops/output.h"

namespace gemops::loss {

// An error of size s costs `curvature` * s² below `knee`. From there on the
// cost is a line of that `slope`, which meets the parabola without a corner.
// The defaults are the squared error.
struct ErrorCurve {
  double knee = std::numeric_limits<double>::infinity();
  double curvature = 1;
  double slope = 1;
};

// Whether TotalErrorInto() takes these arguments: two long tensors of one float
// dtype, which are dense with the same sizes and strides.
bool SuitsTotalError(const Stream& stream, const Operand& input,
                     const Operand& target, const ErrorCurve& curve);

// `reduction` is kMean or kSum.
absl::Status TotalErrorInto(const Stream& stream, const View& input,
                            const View& target, const ErrorCurve& curve,
                            LossReduction reduction, const Output& out);

}  // namespace gemops::loss

#endif  // GEMOPS_LOSS_TOTAL_ERROR_H_
