#include "gemops/ops/dlpack.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gemops/device/status_macros.h"
#include "gemops/ops/loop.h"

namespace gemops {
namespace {

DLDataType ToDLDataType(DType dtype) {
  return {internal::TraitsOf(dtype).dlpack_code,
          static_cast<uint8_t>(8 * SizeOf(dtype)), 1};
}

absl::StatusOr<DType> FromDLDataType(DLDataType type) {
  for (int index = 0; index < kStoredDTypeCount; ++index) {
    const auto dtype = static_cast<DType>(index);
    const auto [code, bits, lanes] = ToDLDataType(dtype);
    if (type.code == code && type.bits == bits && type.lanes == lanes) {
      return dtype;
    }
  }
  return absl::UnimplementedError(
      absl::StrCat("no dtype has DLPack's type code ", type.code, " with ",
                   type.bits, " bits and ", type.lanes, " lane(s)"));
}

std::optional<DLDeviceType> AcceleratorType() {
  if (VendorName() == "none") return std::nullopt;
  return VendorName() == "cuda" ? kDLCUDA : kDLExtDev;
}

absl::StatusOr<Device> OwnerOf(DLDevice device) {
  const DLDeviceType type =
      device.device_type == kDLCUDAManaged ? kDLCUDA : device.device_type;
  if (type == kDLCPU || type == kDLCUDAHost || type == kDLROCMHost) {
    return Device::Cpu();
  }
  if (type != AcceleratorType()) {
    return absl::UnimplementedError(
        absl::StrCat("DLPack's device type ", int{device.device_type},
                     " is not that of this build's vendor, ", VendorName()));
  }
  if (device.device_id >= 0) return Device::Accelerator(device.device_id);
  return absl::InvalidArgumentError(
      absl::StrCat("device_id ", device.device_id, " is negative"));
}

absl::StatusOr<Device> FromDLDevice(DLDevice device,
                                    std::optional<Device> wanted) {
  if (wanted && device.device_type == kDLCUDAManaged &&
      (wanted->is_cpu() || AcceleratorType() == kDLCUDA)) {
    return *wanted;
  }
  GEMOPS_DECLARE_OR_RETURN(owner, OwnerOf(device));
  if (!wanted || owner == wanted) return owner;
  return absl::InvalidArgumentError(
      absl::StrCat("the tensor is on ", owner, ", not on ", *wanted));
}

absl::StatusOr<DLDevice> ToDLDevice(Device device) {
  if (device.is_cpu()) return DLDevice{kDLCPU, 0};
  if (const std::optional<DLDeviceType> type = AcceleratorType()) {
    return DLDevice{*type, device.index()};
  }
  return absl::UnimplementedError("this build has no accelerator back end");
}

absl::StatusOr<MutableView> ViewOf(const DLTensor& tensor,
                                   std::optional<Device> wanted) {
  GEMOPS_DECLARE_OR_RETURN(dtype, FromDLDataType(tensor.dtype));
  GEMOPS_DECLARE_OR_RETURN(device, FromDLDevice(tensor.device, wanted));
  if (tensor.ndim < 0 || tensor.ndim > kMaxRank) {
    return absl::InvalidArgumentError(
        absl::StrCat("ndim ", tensor.ndim, " is outside [0, ", kMaxRank, "]"));
  }
  if (tensor.ndim > 0 && tensor.shape == nullptr) {
    return absl::InvalidArgumentError("shape is null");
  }
  intptr_t address = reinterpret_cast<intptr_t>(tensor.data);
  if (address != 0 &&
      __builtin_add_overflow(address, tensor.byte_offset, &address)) {
    return absl::InvalidArgumentError(
        absl::StrCat("byte_offset ", tensor.byte_offset, " overflows int64"));
  }

  auto* const data = reinterpret_cast<void*>(address);
  const DimSpan sizes(tensor.shape, tensor.ndim);
  MutableView view =
      tensor.strides == nullptr
          ? MutableView(data, dtype, sizes, device)
          : MutableView(data, dtype, sizes,
                        DimSpan(tensor.strides, tensor.ndim), device);
  GEMOPS_RETURN_IF_ERROR(view.Validate());
  return view;
}

// After another major version, no later field can be read.
absl::Status CheckVersion(DLPackVersion version) {
  if (version.major == DLPACK_MAJOR_VERSION) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("the tensor is of DLPack ", version.major, ".",
                   version.minor, ", not of ", DLPACK_MAJOR_VERSION, ".x"));
}

// An exported tensor, with all that it points into.
struct Exported {
  View view;
  Tensor owner = {};
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): set at once.
  DLManagedTensorVersioned managed = {};
};

absl::StatusOr<DLPackTensor> Export(std::unique_ptr<Exported> exported,
                                    uint64_t flags) {
  GEMOPS_DECLARE_OR_RETURN(tensor, ToDLPack(exported->view));
  exported->managed = {.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
                       .manager_ctx = exported.get(),
                       .deleter =
                           [](DLManagedTensorVersioned* self) {
                             delete static_cast<Exported*>(self->manager_ctx);
                           },
                       .flags = flags,
                       .dl_tensor = tensor};
  return DLPackTensor(&exported.release()->managed);
}

}  // namespace

absl::StatusOr<View> ViewFromDLPack(const DLManagedTensorVersioned& tensor,
                                    std::optional<Device> device) {
  GEMOPS_RETURN_IF_ERROR(CheckVersion(tensor.version));
  return ViewOf(tensor.dl_tensor, device);
}

absl::StatusOr<MutableView> MutableViewFromDLPack(
    const DLManagedTensorVersioned& tensor, std::optional<Device> device) {
  GEMOPS_RETURN_IF_ERROR(CheckVersion(tensor.version));
  if ((tensor.flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0) {
    return absl::InvalidArgumentError("the tensor is read-only");
  }
  return ViewOf(tensor.dl_tensor, device);
}

void DLPackDeleter::operator()(DLManagedTensorVersioned* tensor) const {
  if (tensor->deleter != nullptr) tensor->deleter(tensor);
}

absl::StatusOr<DLPackTensor> ExportToDLPack(const View& view) {
  return Export(std::make_unique<Exported>(view),
                DLPACK_FLAG_BITMASK_READ_ONLY);
}

absl::StatusOr<DLPackTensor> ExportToDLPack(const MutableView& view) {
  return Export(std::make_unique<Exported>(view), 0);
}

absl::StatusOr<DLPackTensor> ExportToDLPack(Tensor&& tensor) {
  GEMOPS_RETURN_IF_ERROR(ToDLPack(tensor).status());
  const View& view = tensor;  // It is copied before its owner moves.
  return Export(std::make_unique<Exported>(view, std::move(tensor)), 0);
}

absl::StatusOr<MutableView> FromDLPack(const DLTensor& tensor) {
  return ViewOf(tensor, std::nullopt);
}

absl::StatusOr<DLTensor> ToDLPack(const View& view) {
  GEMOPS_RETURN_IF_ERROR(view.Validate());
  GEMOPS_DECLARE_OR_RETURN(device, ToDLDevice(view.device()));
  return DLTensor{
      .data = view.numel() == 0 ? nullptr : const_cast<void*>(view.data()),
      .device = device,
      .ndim = view.rank(),
      .dtype = ToDLDataType(view.dtype()),
      .shape = const_cast<int64_t*>(view.sizes().data()),
      .strides = const_cast<int64_t*>(view.strides().data()),
      .byte_offset = 0,
  };
}

}  // namespace gemops
