#include "gemops/ops/tensor.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "gemops/device/status_macros.h"
#include "gemops/ops/layout.h"
#include "gemops/ops/named.h"

namespace gemops {
namespace {

MutableView EmptyView() { return {nullptr, DType::kFloat32, {0}, {1}}; }

}  // namespace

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
  // Any layout that could be allocated fits on either side of this address.
  auto* const stand_in = reinterpret_cast<std::byte*>(
      std::ranges::any_of(spec.strides, [](int64_t s) { return s < 0; })
          ? intptr_t{1} << 62
          : intptr_t{8});
  const MutableView layout = view_at(stand_in);
  GEMOPS_RETURN_IF_ERROR(Named("new tensor", layout.Validate()));
  const int64_t before =
      stand_in - static_cast<const std::byte*>(layout.lowest());

  const size_t bytes = layout.byte_span();
  void* memory = nullptr;
  if (layout.numel() != 0) {
    GEMOPS_DECLARE_OR_RETURN(
        allocated, stream.allocator().Allocate(bytes, stream.native_stream()));
    memory = allocated;
  }
  // With one return, the tensor is made in place and never moved.
  return [&] {
    absl::StatusOr<Tensor> tensor(std::in_place);
    static_cast<MutableView&>(*tensor) =
        view_at(static_cast<std::byte*>(memory) + before);
    if (memory != nullptr) tensor->stream_ = stream;
    tensor->memory_ = memory;
    tensor->bytes_ = bytes;
    return tensor;
  }();
}

Tensor::Tensor() : MutableView(EmptyView()) {}

Tensor::Tensor(Tensor&& other) noexcept
    : MutableView(static_cast<MutableView&&>(other)),
      stream_(std::exchange(other.stream_, {})),
      memory_(std::exchange(other.memory_, nullptr)),
      bytes_(std::exchange(other.bytes_, 0)) {
  static_cast<MutableView&>(other) = EmptyView();
}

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
