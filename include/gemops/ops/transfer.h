// Copies between the host and an accelerator.

#ifndef GEMOPS_OPS_TRANSFER_H_
#define GEMOPS_OPS_TRANSFER_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/stream.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

// Copies `source` into `destination`, which has the same dtype and sizes and
// does not overlap it. One is on the CPU and the other on the stream's device
// (which may be the CPU too); both may have any strides.
//
// The copy follows the work already queued on the stream. Unlike an op, it
// waits for the stream, and returns what Synchronize() does.
absl::Status TransferInto(const Stream& stream, const View& source,
                          const MutableView& destination);

// The same, into a new row-major tensor on the stream's device or on the CPU.
absl::StatusOr<Tensor> ToDevice(const Stream& stream, const View& source);
absl::StatusOr<Tensor> ToHost(const Stream& stream, const View& source);

}  // namespace gemops

#endif  // GEMOPS_OPS_TRANSFER_H_
