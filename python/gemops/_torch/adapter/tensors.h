// PyTorch's tensors, as the C API takes them.

#ifndef GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_TENSORS_H_
#define GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_TENSORS_H_

#include <ATen/EmptyTensor.h>
#include <ATen/core/Tensor.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "gemops/c_api.h"
#include "generated.inc"
#include "inner_heap.h"
#include "streams.h"
#include "watch.h"

namespace gemops::adapter {

// The dtypes that gemops has, as PyTorch and DLPack name them.
inline constexpr std::pair<at::ScalarType, DLDataType> kDTypes[] = {
    GEMOPS_DTYPES};

// Returns a type with no lanes if gemops lacks the dtype.
inline const DLDataType& ToDLDataType(at::ScalarType dtype) {
  static constexpr auto kByScalarType = [] {
    std::array<DLDataType, static_cast<size_t>(at::ScalarType::NumOptions)>
        table = {};
    for (const auto& [own, dlpack] : kDTypes) {
      table[static_cast<size_t>(own)] = dlpack;
    }
    return table;
  }();
  return kByScalarType[static_cast<size_t>(dtype)];
}

// `dtype` must be one that gemops has.
inline at::ScalarType ToScalarType(DLDataType dtype) {
  static constexpr auto kByCodeAndBytes = [] {
    std::array<std::array<at::ScalarType, 16>, 16> table = {};
    for (const auto& [own, dlpack] : kDTypes) {
      table.at(dlpack.code).at(dlpack.bits / 8) = own;
    }
    return table;
  }();
  return kByCodeAndBytes[dtype.code][dtype.bits / 8];
}

inline at::IntArrayRef SizesOf(const DLTensor& tensor) {
  return {tensor.shape, static_cast<uint32_t>(tensor.ndim)};
}

inline at::IntArrayRef StridesOf(const DLTensor& tensor) {
  return {tensor.strides, static_cast<uint32_t>(tensor.ndim)};
}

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

// Describes a plain tensor whose elements are at `data`. It fills in `view`
// where it is, since copying a new one would stall on the stores just made.
[[gnu::always_inline]] inline void Describe(const c10::TensorImpl* tensor,
                                            const void* data, DLTensor& view) {
  const at::IntArrayRef sizes = tensor->sizes();
  view.data = const_cast<void*>(data);
  view.ndim = static_cast<int32_t>(sizes.size());
  view.shape = const_cast<int64_t*>(sizes.data());
  view.strides = const_cast<int64_t*>(tensor->strides().data());
  view.byte_offset = 0;
  view.dtype = ToDLDataType(tensor->dtype().toScalarType());
  view.device = tensor->key_set().has_backend(c10::BackendComponent::CUDABit)
                    ? DLDevice{kDLCUDA, tensor->device().index()}
                    : DLDevice{kDLCPU, 0};
}

inline void DescribeMutable(const at::Tensor& tensor, DLTensor& view) {
  Describe(tensor.unsafeGetTensorImpl(), tensor.mutable_data_ptr(), view);
}

// Where a tensor's first element lies: in its storage, and in memory.
inline int64_t ByteOffsetOf(const at::Tensor& tensor) {
  return tensor.storage_offset() * tensor.itemsize();
}
inline const std::byte* AddressOf(const at::Tensor& tensor) {
  return static_cast<const std::byte*>(tensor.storage().data()) +
         ByteOffsetOf(tensor);
}

// The bytes from a tensor's first element to the end of its last.
inline size_t SpanOf(const at::Tensor& tensor) {
  return at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(),
                                          tensor.itemsize());
}

// A new tensor on a CPU or CUDA storage. `offset` counts elements.
inline at::Tensor TensorOn(c10::Storage storage, at::ScalarType dtype,
                           at::IntArrayRef sizes, at::IntArrayRef strides,
                           int64_t offset) {
  const c10::DispatchKeySet keys(storage.device().is_cpu()
                                     ? c10::DispatchKey::CPU
                                     : c10::DispatchKey::CUDA);
  auto tensor = c10::make_intrusive<c10::TensorImpl>(
      std::move(storage), keys, c10::scalarTypeToTypeMeta(dtype));
  tensor->set_sizes_and_strides(sizes, strides, offset);
  return at::Tensor(std::move(tensor));
}

// A new tensor that shares a plain one's storage and version counter. To
// autograd it is not a view.
inline at::Tensor AliasOf(const at::Tensor& base, at::ScalarType dtype,
                          at::IntArrayRef sizes, at::IntArrayRef strides,
                          int64_t offset) {
  auto alias = c10::make_intrusive<c10::TensorImpl>(
      c10::TensorImpl::VIEW, c10::Storage(base.storage()), base.key_set(),
      c10::scalarTypeToTypeMeta(dtype));
  alias->set_sizes_and_strides(sizes, strides, offset);
  if (!base.is_inference()) {
    alias->set_version_counter(base.unsafeGetTensorImpl()->version_counter());
  }
  return at::Tensor(std::move(alias));
}

// Allocates a tensor with dense `strides`. A row-major one is put together
// here, which is quicker than at::detail::empty_generic. `is_inner` is as in
// inner_heap.h.
[[gnu::flatten]] inline at::TensorBase Empty(at::IntArrayRef sizes,
                                             const int64_t* strides,
                                             at::ScalarType dtype,
                                             c10::Device device,
                                             bool is_inner = false) {
  if (watch.load(std::memory_order_relaxed) != Watch::kOff) [[unlikely]] {
    result_bytes +=
        static_cast<int64_t>(at::detail::computeStorageNbytesContiguous(
            sizes, c10::elementSize(dtype)));
  }
  c10::Allocator* const allocator =
      is_inner && device.is_cpu() ? InnerAllocator() : AllocatorOf(device);
  const c10::DispatchKeySet keys =
      device.is_cpu() ? c10::DispatchKeySet(c10::DispatchKey::CPU)
                      : c10::DispatchKeySet(c10::DispatchKey::CUDA);
  uint64_t dense = 1;
  for (size_t dim = sizes.size(); dim-- > 0; dense *= sizes[dim]) {
    if (std::cmp_not_equal(strides[dim], dense) || sizes[dim] == 0) {
      return at::detail::empty_strided_generic(sizes, {strides, sizes.size()},
                                               allocator, keys, dtype);
    }
  }
  const size_t bytes = at::detail::computeStorageNbytesContiguous(
      sizes, c10::elementSize(dtype));
  auto tensor = at::detail::make_tensor_base<c10::TensorImpl>(
      c10::Storage(c10::Storage::use_byte_size_t(), bytes, allocator,
                   /*resizable=*/true),
      keys, c10::scalarTypeToTypeMeta(dtype));
  tensor.unsafeGetTensorImpl()->set_sizes_contiguous(sizes);
  return tensor;
}

}  // namespace gemops::adapter

#endif  // GEMOPS_PYTHON_GEMOPS_TORCH_ADAPTER_TENSORS_H_
