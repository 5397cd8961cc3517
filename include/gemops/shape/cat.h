#ifndef GEMOPS_SHAPE_CAT_H_
#define GEMOPS_SHAPE_CAT_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gemops/device/stream.h"
#include "gemops/ops/output.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

// Joins one or more inputs along `dim`, as `torch.cat`. All their other sizes
// must agree, except that an input of sizes exactly [0] is skipped.
//
// A new result has the promoted dtype of all inputs, and is channels_last if
// they all are, else row-major. A given `out` must not overlap any input nor
// be of a lower kind (bool < int < float); inputs convert straight to its
// dtype. Where no conversion is needed, bits are copied unchanged.
absl::StatusOr<Tensor> Cat(const Stream& stream, absl::Span<const View> inputs,
                           int64_t dim = 0);
absl::Status CatInto(const Stream& stream, absl::Span<const View> inputs,
                     int64_t dim, const Output& out);

}  // namespace gemops

#endif  // GEMOPS_SHAPE_CAT_H_
