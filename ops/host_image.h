#ifndef GEMOPS_OPS_HOST_IMAGE_H_
#define GEMOPS_OPS_HOST_IMAGE_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/vendor.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

// Host memory that stands in for a view on an accelerator, with the same dtype,
// sizes and strides. Its copies are only queued, so the image must last until
// the queue has been waited for.
class HostImage {
 public:
  // An uninitialized image of a valid view.
  static absl::StatusOr<HostImage> Of(const View& original);

  const MutableView& view() const { return view_; }

  // Fills the image. One copy reads the original's whole span, gaps included,
  // since a copy for each run of elements could take far longer.
  absl::Status Download(Queue& queue) const;

  // Copies the elements to the original, and not the gaps between them.
  absl::Status Upload(Queue& queue) const;

 private:
  HostImage(const View& original, Tensor bytes);

  void* original_;  // The original's lowest address.
  Tensor bytes_;
  MutableView view_;
};

}  // namespace gemops

#endif  // GEMOPS_OPS_HOST_IMAGE_H_
