#ifndef GEMOPS_SHAPE_FLIP_H_
#define GEMOPS_SHAPE_FLIP_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/stream.h"
#include "gemops/ops/output.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

// A copy of `input` that runs backward along each of `dims`, which must differ;
// a new one has its layout. View::Flip does the same without copying.
absl::StatusOr<Tensor> Flip(const Stream& stream, const View& input,
                            DimSpan dims);
absl::Status FlipInto(const Stream& stream, const View& input, DimSpan dims,
                      const Output& out);

}  // namespace gemops

#endif  // GEMOPS_SHAPE_FLIP_H_
