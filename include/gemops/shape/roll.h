#ifndef GEMOPS_SHAPE_ROLL_H_
#define GEMOPS_SHAPE_ROLL_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/stream.h"
#include "gemops/ops/output.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

// A copy of `input` whose elements have moved up each of `dims` by its shift,
// and come round from the end to the start. With no dims there is one shift,
// which moves them in row-major order.
absl::StatusOr<Tensor> Roll(const Stream& stream, const View& input,
                            DimSpan shifts, DimSpan dims = {});
absl::Status RollInto(const Stream& stream, const View& input, DimSpan shifts,
                      DimSpan dims, const Output& out);

}  // namespace gemops

#endif  // GEMOPS_SHAPE_ROLL_H_
