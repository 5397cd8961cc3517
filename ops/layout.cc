#include "gemops/ops/layout.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace gemops {

std::string DimsToString(DimSpan dims) {
  return absl::StrCat("[", absl::StrJoin(dims, ", "), "]");
}

absl::Status DimError(int64_t dim, int rank) {
  const int limit = std::max(rank, 1);
  return absl::OutOfRangeError(absl::StrCat("dim ", dim, " is out of range [",
                                            -limit, ", ", limit - 1,
                                            "] for a tensor of rank ", rank));
}

Dims DenseStrides(DimSpan sizes, DimSpan order) {
  Dims strides(sizes.size());
  uint64_t stride = 1;
  for (const int64_t dim : order) {
    strides[dim] = static_cast<int64_t>(stride);
    stride *= std::max<int64_t>(sizes[dim], 1);
  }
  return strides;
}

Dims RowMajorStrides(DimSpan sizes) {
  Dims strides;
  SetRowMajorStrides(sizes, strides);
  return strides;
}

Dims Inserted(DimSpan dims, int dim, int64_t value) {
  Dims longer;
  for (const int64_t before : dims.first(dim)) longer.push_back(before);
  longer.push_back(value);
  for (const int64_t after : dims.subspan(dim)) longer.push_back(after);
  return longer;
}

DimSpan ChannelsLastOrder(int rank) {
  static constexpr int64_t kImage[] = {1, 3, 2, 0};
  static constexpr int64_t kVolume[] = {1, 4, 3, 2, 0};
  return rank == 4 ? DimSpan(kImage) : DimSpan(kVolume);
}

Dims MemoryOrder(const View& view) {
  Dims order;
  for (int dim = view.rank() - 1; dim >= 0; --dim) order.push_back(dim);
  if (view.is_row_major()) return order;
  std::ranges::sort(
      order, {}, [&](int64_t dim) { return Magnitude(view.strides()[dim]); });
  return order;
}

}  // namespace gemops
