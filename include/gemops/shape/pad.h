#ifndef GEMOPS_SHAPE_PAD_H_
#define GEMOPS_SHAPE_PAD_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/stream.h"
#include "gemops/ops/output.h"
#include "gemops/ops/scalar.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

// `input` with borders of `value`, which must fit its dtype. `pad` has the
// widths before and after the last dim, then those of the one before, and so
// on. A negative width cuts elements off.
absl::StatusOr<Tensor> ConstantPadNd(const Stream& stream, const View& input,
                                     DimSpan pad, const Scalar& value = 0);
absl::Status ConstantPadNdInto(const Stream& stream, const View& input,
                               DimSpan pad, const Scalar& value,
                               const Output& out);

}  // namespace gemops

#endif  // GEMOPS_SHAPE_PAD_H_
