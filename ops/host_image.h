#ifndef GEMOPS_OPS_HOST_IMAGE_H_
#define GEMOPS_OPS_HOST_IMAGE_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/device/stream.h"
#include "gemops/ops/iteration.h"
#include "gemops/ops/tensor.h"

namespace gemops {

// Host memory that stands in for a slot on an accelerator, with the same
// strides. Both methods wait for the device.
class HostImage {
 public:
  // Allocates the image and, for an input, fills it. One copy reads the whole
  // span, gaps included, since a copy for each run could take far longer.
  absl::Status Stage(const Stream& stream, const Iteration& iteration,
                     int slot);

  // Copies an output's elements to the device, and not the gaps between them.
  absl::Status WriteBack(const Stream& stream, const Iteration& iteration,
                         int slot) const;

  // What stands for the slot's data.
  std::byte* data() const {
    return static_cast<std::byte*>(bytes_.data()) - back_;
  }

 private:
  Tensor bytes_;
  int64_t back_ = 0;  // The least offset of an element.
};

// For work without an Iteration that a vendor could be offered. If the stream
// allows it, calls `run` with a CPU stream and an image of each view, and
// copies the first `outputs` back. A null view gives an empty image.
absl::Status RunOnImages(std::string_view kernel, const Stream& stream,
                         absl::Span<const View* const> views, size_t outputs,
                         absl::FunctionRef<absl::Status(
                             const Stream&, absl::Span<const MutableView>)>
                             run);

}  // namespace gemops

#endif  // GEMOPS_OPS_HOST_IMAGE_H_
