// PyTorch's tensors, as libgemops.so sees them.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_TENSORS_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_TENSORS_H_

#include <ATen/EmptyTensor.h>
#include <ATen/core/Tensor.h>

#include <array>
#include <cstdint>
#include <utility>

#include "c_api.h"
#include "overloads.inc"
#include "streams.h"

namespace gemops::adapter {

// In the order of gemops::DType; see schemas.py.
inline constexpr std::array kDTypes = {GEMOPS_SCALAR_TYPES};

inline constexpr auto kDTypeOfScalarType = [] {
  std::array<int8_t, static_cast<size_t>(at::ScalarType::NumOptions)> table;
  table.fill(kGemopsNoDType);
  for (size_t i = 0; i < kDTypes.size(); ++i) {
    table[static_cast<size_t>(kDTypes[i])] = static_cast<int8_t>(i);
  }
  return table;
}();

// Any other key, such as that of names or of a negative view, means that the
// bytes are not the whole tensor.
inline constexpr c10::DispatchKeySet kPlainKeys({
    c10::DispatchKey::CPU,
    c10::DispatchKey::CUDA,
    c10::DispatchKey::ADInplaceOrView,
    c10::DispatchKey::AutogradCPU,
    c10::DispatchKey::AutogradCUDA,
    c10::DispatchKey::AutocastCPU,
    c10::DispatchKey::AutocastCUDA,
});

inline bool IsPlain(c10::DispatchKeySet keys) {
  return !keys.empty() && (keys | kPlainKeys) == kPlainKeys;
}

// In place, since copying a new view would stall on the stores just made.
[[gnu::always_inline]] inline void Describe(const c10::TensorImpl* tensor,
                                            const void* data,
                                            GemopsView& view) {
  const at::IntArrayRef sizes = tensor->sizes();
  const int64_t* const strides = tensor->strides().data();
  const at::ScalarType dtype = tensor->dtype().toScalarType();
  const int32_t device = ToGemops(tensor->device());
  view.data = data;
  view.sizes = sizes.data();
  view.strides = strides;
  view.rank = sizes.size();
  view.dtype = kDTypeOfScalarType[static_cast<size_t>(dtype)];
  view.device = device;
}

inline void DescribeMutable(const at::Tensor& tensor, GemopsView& view) {
  Describe(tensor.unsafeGetTensorImpl(), tensor.mutable_data_ptr(), view);
}

// Given dense strides. PyTorch makes a row-major tensor faster without them.
inline at::TensorBase Empty(at::IntArrayRef sizes, const int64_t* strides,
                            at::ScalarType dtype, c10::Device device) {
  const c10::DispatchKeySet keys =
      device.is_cpu() ? c10::DispatchKeySet(c10::DispatchKey::CPU)
                      : c10::DispatchKeySet(c10::DispatchKey::CUDA);
  uint64_t dense = 1;
  for (size_t dim = sizes.size(); dim-- > 0; dense *= sizes[dim]) {
    if (std::cmp_not_equal(strides[dim], dense) || sizes[dim] == 0) {
      return at::detail::empty_strided_generic(
          sizes, {strides, sizes.size()}, AllocatorOf(device), keys, dtype);
    }
  }
  return at::detail::empty_generic(sizes, AllocatorOf(device), keys, dtype,
                                   std::nullopt);
}

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_TENSORS_H_
