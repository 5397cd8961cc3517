// Padding of the last one or two dims with the input's own elements. Before
// those come a dim of channels and, optionally, one of the batch. Only the
// batch may be empty. shape/pad.h pads with a constant.
//
// The rules for outputs, rounding and sizes are those of pool.h.

#ifndef GEMOPS_WINDOW_EDGE_PAD_H_
#define GEMOPS_WINDOW_EDGE_PAD_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/stream.h"
#include "gemops/ops/output.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

enum class PadMode : uint8_t {
  // A mirror image, without the edge itself. Each width is less than its dim.
  kReflect,
  // The edge, repeated.
  kReplicate,
};

// `padding` has the widths before and after the last dim, and then perhaps
// those of the dim before it. A negative width cuts elements off the padded
// dim. For any dtype but bool.
absl::StatusOr<Tensor> Pad(const Stream& stream, const View& input,
                           DimSpan padding, PadMode mode);
absl::Status PadInto(const Stream& stream, const View& input, DimSpan padding,
                     PadMode mode, const Output& out);

// The gradient of an `input` of floats, of which it takes only the sizes and
// the layout.
absl::Status PadBackwardInto(const Stream& stream, const View& grad,
                             const View& input, DimSpan padding, PadMode mode,
                             const Output& out);

}  // namespace gemops

#endif  // GEMOPS_WINDOW_EDGE_PAD_H_
