#include "gemops/ops/dim_order.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "gemops/ops/layout.h"

namespace gemops {
namespace {

// Positive if dim `a` belongs outside dim `b`, negative if inside, and 0 if no
// view tells them apart.
int CompareDims(Voters views, DimSpan sizes, int64_t a, int64_t b) {
  for (const View* view : views) {
    const uint64_t stride_a = Magnitude(BroadcastStride(*view, sizes, a));
    const uint64_t stride_b = Magnitude(BroadcastStride(*view, sizes, b));
    if (stride_a == 0 || stride_b == 0) continue;
    if (stride_a != stride_b) return stride_a > stride_b ? 1 : -1;
    if (sizes[a] > sizes[b]) return 1;
  }
  return 0;
}

}  // namespace

// The comparison is not transitive, so
// only an insertion sort from row-major order gives PyTorch's answer.
Dims DimOrder(Voters views, DimSpan sizes) {
  const int64_t rank = std::ssize(sizes);
  Dims order(rank);
  for (int64_t i = 0; i < rank; ++i) {
    order[i] = rank - 1 - i;
    for (int64_t moving = i, other = i - 1; other >= 0; --other) {
      const int outer = CompareDims(views, sizes, order[other], order[moving]);
      if (outer < 0) break;
      if (outer > 0) {
        std::swap(order[other], order[std::exchange(moving, other)]);
      }
    }
  }
  return order;
}

bool IsDenseIn(const View& view, DimSpan order) {
  int64_t stride = 1;
  for (const int64_t dim : order) {
    if (view.sizes()[dim] != 1 && view.strides()[dim] != stride) return false;
    stride *= view.sizes()[dim];
  }
  return true;
}

bool IsDense(const View& view) {
  return view.is_row_major() || IsDenseIn(view, MemoryOrder(view));
}

bool SuggestsChannelsLast(const View& view) {
  if (view.rank() != 4 && view.rank() != 5) return false;
  const uint64_t channel_stride = Magnitude(view.strides()[1]);
  if (channel_stride == 0 || view.numel() == 0) return false;
  uint64_t least = 0;
  for (const int64_t dim : ChannelsLastOrder(view.rank())) {
    const uint64_t stride = Magnitude(view.strides()[dim]);
    if (stride < least || (dim == 0 && least == channel_stride)) return false;
    least = stride * view.sizes()[dim];
  }
  return true;
}

TensorSpec SpecLike(const View& view) {
  const DimSpan sizes = view.sizes();
  const bool keeps =
      IsDense(view) &&
      std::ranges::none_of(view.strides(), [](int64_t s) { return s < 0; });
  return {view.dtype(), Dims(sizes.begin(), sizes.end()),
          keeps ? Dims(view.strides().begin(), view.strides().end())
                : DenseStrides(sizes, DimOrder({&view}, sizes))};
}

TensorSpec RowMajorSpec(DType dtype, DimSpan sizes) {
  return {dtype, Dims(sizes.begin(), sizes.end()), RowMajorStrides(sizes)};
}

TensorSpec SpecSuggestedBy(const View& view, DimSpan sizes) {
  TensorSpec spec = RowMajorSpec(view.dtype(), sizes);
  if (SuggestsChannelsLast(view)) {
    spec.strides = DenseStrides(sizes, ChannelsLastOrder(view.rank()));
  }
  return spec;
}

}  // namespace gemops
