// Views from and to DLPack's tensors. No element is copied.
//
// The host is kDLCPU. An accelerator is kDLCUDA in a CUDA build, and kDLExtDev
// with an external vendor.

#ifndef GEMOPS_OPS_DLPACK_H_
#define GEMOPS_OPS_DLPACK_H_

#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "dlpack/dlpack.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

// A valid view of `tensor`'s elements, which the caller keeps alive. A dtype or
// a device that this build lacks is kUnimplemented, and another major version
// of DLPack is kFailedPrecondition.
//
// `device` is where the view will be used. Managed memory belongs to no one
// device, so name it for that: the CPU or any GPU. Other memory that is not on
// `device` is refused. Pinned memory counts as the host's.
absl::StatusOr<View> ViewFromDLPack(
    const DLManagedTensorVersioned& tensor,
    std::optional<Device> device = std::nullopt);

// The same to write through, which a read-only tensor refuses.
absl::StatusOr<MutableView> MutableViewFromDLPack(
    const DLManagedTensorVersioned& tensor,
    std::optional<Device> device = std::nullopt);

// Calls the tensor's deleter. release() hands that duty to a consumer.
struct DLPackDeleter {
  void operator()(DLManagedTensorVersioned* tensor) const;
};
using DLPackTensor = std::unique_ptr<DLManagedTensorVersioned, DLPackDeleter>;

// Describes a valid view, whose memory must outlive the result. A View is
// marked read-only, and a MutableView is not.
absl::StatusOr<DLPackTensor> ExportToDLPack(const View& view);
absl::StatusOr<DLPackTensor> ExportToDLPack(const MutableView& view);

// The same, with the result owning the memory. An error leaves `tensor` whole.
absl::StatusOr<DLPackTensor> ExportToDLPack(Tensor&& tensor);

// A bare DLTensor cannot say that it is read-only, so prefer the above.

// As MutableViewFromDLPack. Null strides mean row-major, as they did before
// DLPack 1.2. Managed memory counts as that of GPU `device_id`, which DLPack
// asks producers to leave at 0.
absl::StatusOr<MutableView> FromDLPack(const DLTensor& tensor);

// Describes a valid `view`. The result's shape and strides point into that
// object, which must outlive it.
absl::StatusOr<DLTensor> ToDLPack(const View& view);
absl::StatusOr<DLTensor> ToDLPack(const View&& view) = delete;

}  // namespace gemops

#endif  // GEMOPS_OPS_DLPACK_H_
