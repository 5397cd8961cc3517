#include "gemops/ops/dlpack.h"

#include <cstdint>
#include <optional>

#include "absl/strings/str_cat.h"
#include "gemops/device/plan.h"
#include "gemops/device/status_macros.h"

namespace gemops {
namespace {

DLDataType ToDLDataType(DType dtype) {
  DLDataTypeCode code = IsFloating(dtype) ? kDLFloat : kDLInt;
  if (dtype == DType::kBool) code = kDLBool;
  if (dtype == DType::kUInt8) code = kDLUInt;
  if (dtype == DType::kBFloat16) code = kDLBfloat;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * SizeOf(dtype)),
          1};
}

absl::StatusOr<DType> FromDLDataType(DLDataType type) {
  for (int index = 0; index < kDTypeCount; ++index) {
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

absl::StatusOr<Device> FromDLDevice(DLDevice device) {
  const DLDeviceType type =
      device.device_type == kDLCUDAManaged ? kDLCUDA : device.device_type;
  if (type == kDLCPU || type == kDLCUDAHost) return Device::Cpu();
  if (type == AcceleratorType()) return Device::Accelerator(device.device_id);
  return absl::UnimplementedError(
      absl::StrCat("DLPack's device type ", int{device.device_type},
                   " is not that of this build's vendor, ", VendorName()));
}

absl::StatusOr<DLDevice> ToDLDevice(Device device) {
  if (device.is_cpu()) return DLDevice{kDLCPU, 0};
  if (const std::optional<DLDeviceType> type = AcceleratorType()) {
    return DLDevice{*type, device.index()};
  }
  return absl::UnimplementedError("this build has no accelerator back end");
}

}  // namespace

absl::StatusOr<MutableView> FromDLPack(const DLTensor& tensor) {
  GEMOPS_DECLARE_OR_RETURN(dtype, FromDLDataType(tensor.dtype));
  GEMOPS_DECLARE_OR_RETURN(device, FromDLDevice(tensor.device));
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
