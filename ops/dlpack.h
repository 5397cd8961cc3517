// Views from and to DLPack's tensors. No element is copied, and nothing is
// owned.
//
// The host is kDLCPU. An accelerator is kDLCUDA in a CUDA build, and kDLExtDev
// with an external vendor.

#ifndef GEMOPS_OPS_DLPACK_H_
#define GEMOPS_OPS_DLPACK_H_

#include "absl/status/statusor.h"
#include "dlpack/dlpack.h"
#include "gemops/ops/view.h"

namespace gemops {

// A valid view of `tensor`'s elements. Null strides mean row-major, as they did
// before DLPack 1.2. Pinned memory counts as the host's, and managed memory as
// the GPU's. A dtype or a device that this build lacks is kUnimplemented.
absl::StatusOr<MutableView> FromDLPack(const DLTensor& tensor);

// Describes a valid `view`. The result's shape and strides point into that
// object, which must outlive it. A DLTensor cannot say that it is read-only, so
// whoever gets one must be told.
absl::StatusOr<DLTensor> ToDLPack(const View& view);
absl::StatusOr<DLTensor> ToDLPack(const View&& view) = delete;

}  // namespace gemops

#endif  // GEMOPS_OPS_DLPACK_H_
