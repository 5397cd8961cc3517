#ifndef GEMOPS_SHAPE_ARANGE_H_
#define GEMOPS_SHAPE_ARANGE_H_

#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/stream.h"
#include "gemops/ops/output.h"
#include "gemops/ops/scalar.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

// The vector of start + i * step for each i that stays short of `end`. All
// three must be finite, and `step` must lead from `start` toward `end`.
//
// If all are ints it is computed in int64, and otherwise in float64; then it
// converts to `dtype` or to that of `out`, which may not be of a lower kind. By
// default that is int64 or float32.
absl::StatusOr<Tensor> Arange(const Stream& stream, const Scalar& start,
                              const Scalar& end, const Scalar& step = 1,
                              std::optional<DType> dtype = std::nullopt);
absl::Status ArangeInto(const Stream& stream, const Scalar& start,
                        const Scalar& end, const Scalar& step,
                        const Output& out);

}  // namespace gemops

#endif  // GEMOPS_SHAPE_ARANGE_H_
