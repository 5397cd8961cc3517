#ifndef GEMOPS_OPTIMIZE_UNSCALE_H_
#define GEMOPS_OPTIMIZE_UNSCALE_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/device/stream.h"
#include "gemops/ops/view.h"

namespace gemops {

// Undoes the scaling of a loss, as PyTorch's GradScaler does: multiplies each
// of `gradients` in place by `inverse_scale`, and sets `found_infinity` to 1 if
// any element was infinite or NaN. Otherwise that keeps its value.
//
// The gradients are floats that share no memory. The other two are one float32
// each, on the stream's device, so nothing waits. A whole list takes a few
// launches.
absl::Status Unscale(const Stream& stream,
                     absl::Span<const MutableView> gradients,
                     const MutableView& found_infinity,
                     const View& inverse_scale);

}  // namespace gemops

#endif  // GEMOPS_OPTIMIZE_UNSCALE_H_
