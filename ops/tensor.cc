#include "gemops/ops/tensor.h"

#include <cstddef>
#include <cstdint>
#include <utility>

#include "gemops/device/status_macros.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/named.h"

namespace gemops {

absl::StatusOr<Tensor> Tensor::Empty(const Stream& stream, DType dtype,
                                     DimSpan sizes) {
  return Empty(stream, {dtype, Dims(sizes.begin(), sizes.end()),
                        RowMajorStrides(sizes)});
}

absl::StatusOr<Tensor> Tensor::Empty(const Stream& stream,
                                     const TensorSpec& spec) {
  const auto view_at = [&](void* data) {
    return MutableView(data, spec.dtype, spec.sizes, spec.strides,
                       stream.device());
  };
  double stand_in = 0;
  const MutableView layout = view_at(&stand_in);
  GEMOPS_RETURN_IF_ERROR(Named("new tensor", layout.Validate()));

  Tensor tensor;
  if (layout.numel() != 0) {
    const size_t bytes = layout.byte_span();
    GEMOPS_DECLARE_OR_RETURN(
        memory, stream.allocator().Allocate(bytes, stream.native_stream()));
    tensor.stream_ = stream;
    tensor.memory_ = memory;
    tensor.bytes_ = bytes;
  }
  static_cast<MutableView&>(tensor) = view_at(tensor.memory_);
  return tensor;
}

Tensor::Tensor() : MutableView(nullptr, DType::kFloat32, {0}, {1}) {}

Tensor::Tensor(Tensor&& other) noexcept : Tensor() { Swap(other); }

Tensor& Tensor::operator=(Tensor&& other) noexcept {
  Tensor(std::move(other)).Swap(*this);
  return *this;
}

Tensor::~Tensor() {
  if (memory_ == nullptr) return;
  stream_.allocator().Deallocate(memory_, bytes_, stream_.native_stream());
}

void Tensor::Swap(Tensor& other) {
  std::swap<MutableView>(*this, other);
  std::swap(stream_, other.stream_);
  std::swap(memory_, other.memory_);
  std::swap(bytes_, other.bytes_);
}

}  // namespace gemops
