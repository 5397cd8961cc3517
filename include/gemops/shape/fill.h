#ifndef GEMOPS_SHAPE_FILL_H_
#define GEMOPS_SHAPE_FILL_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/stream.h"
#include "gemops/ops/scalar.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

// Sets every element to `value`: of a new row-major tensor, as `torch.full`, or
// of `out`, as `out.fill_(value)`. `out` must not overlap itself.
//
// `value` must lie within the dtype's range, except that a float may be
// infinite or NaN, and that an int as low as -255 wraps into uint8.
absl::StatusOr<Tensor> Fill(const Stream& stream, const Scalar& value,
                            DType dtype, DimSpan sizes);
absl::Status FillInto(const Stream& stream, const Scalar& value,
                      const MutableView& out);

}  // namespace gemops

#endif  // GEMOPS_SHAPE_FILL_H_
