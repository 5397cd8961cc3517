// A fast path from DLTensors to views. FromDLPack takes any tensor and explains
// what is wrong with it, but that would be a large part of a small op's time.

#ifndef GEMOPS_C_API_TENSORS_H_
#define GEMOPS_C_API_TENSORS_H_

#include <array>
#include <cstdint>

#include "c_api/stream.h"
#include "gemops/c_api.h"
#include "gemops/device/dtype.h"
#include "gemops/ops/view.h"

namespace gemops::c_api {

constexpr DLDataType DLDataTypeOf(DType dtype) {
  return {internal::TraitsOf(dtype).dlpack_code,
          static_cast<uint8_t>(8 * SizeOf(dtype)), 1};
}

// A value of DType that names no dtype. A view of it fails Validate().
inline constexpr auto kUnknownDType = static_cast<DType>(kStoredDTypeCount);

// The dtype that `type` names, or kUnknownDType.
inline DType DTypeFor(DLDataType type) {
  constexpr int kCodes = 16;
  static constexpr auto kByCodeAndBits = [] {
    std::array<std::array<DType, 256>, kCodes> table = {};
    for (auto& by_bits : table) by_bits.fill(kUnknownDType);
    for (int i = 0; i < kStoredDTypeCount; ++i) {
      const DLDataType each = DLDataTypeOf(static_cast<DType>(i));
      table.at(each.code).at(each.bits) = static_cast<DType>(i);
    }
    return table;
  }();
  return type.code < kCodes && type.lanes == 1
             ? kByCodeAndBits[type.code][type.bits]
             : kUnknownDType;
}

// Whether `tensor` has a known dtype, few dims, explicit strides and no byte
// offset, and is in the host's memory or on the stream's device.
[[gnu::always_inline]] inline bool IsOrdinary(const DLTensor& tensor,
                                              const gemops_stream& stream) {
  constexpr uint32_t kFewDims = 16;
  return DTypeFor(tensor.dtype) != kUnknownDType &&
         static_cast<uint32_t>(tensor.ndim) <= kFewDims &&
         tensor.shape != nullptr && tensor.strides != nullptr &&
         tensor.byte_offset == 0 &&
         (tensor.device.device_type == kDLCPU ||
          (tensor.device.device_type == stream.dlpack_device.device_type &&
           tensor.device.device_id == stream.dlpack_device.device_id));
}

// Calls `construct` with the arguments of a view's constructor, for an ordinary
// tensor. That lets the view be built where it will stay: copying a new one
// stalls on the stores that were just made.
template <class Construct>
[[gnu::always_inline]] inline decltype(auto) MakeView(
    const DLTensor& tensor, const gemops_stream& stream, Construct construct) {
  const auto rank = static_cast<uint32_t>(tensor.ndim);
  return construct(
      tensor.data, DTypeFor(tensor.dtype), DimSpan(tensor.shape, rank),
      DimSpan(tensor.strides, rank),
      tensor.device.device_type == kDLCPU ? Device::Cpu() : stream.device);
}

}  // namespace gemops::c_api

#endif  // GEMOPS_C_API_TENSORS_H_
