#include "gemops/ops/layout.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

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
  std::ranges::sort(order, {},
                    [&](int64_t dim) { return view.strides()[dim]; });
  return order;
}

Slot InputSlot(const View& view) {
  return {Slot::Role::kInput, view.dtype(), view.dtype(),
          static_cast<std::byte*>(const_cast<void*>(view.data()))};
}

Slot OutputSlot(const MutableView& view) {
  return {Slot::Role::kOutput, view.dtype(), view.dtype(),
          static_cast<std::byte*>(view.data())};
}

void SortLoop(Loop& loop, int slot) {
  if (loop.rank < 2) return;
  // Less one, a stride of 0 wraps to the very end.
  const auto key = [&](int i) {
    return static_cast<uint64_t>(loop.axes[i].stride[slot]) - 1;
  };
  for (int i = 1; i < loop.rank; ++i) {
    for (int j = i; j > 0 && key(j) < key(j - 1); --j) {
      std::swap(loop.axes[j], loop.axes[j - 1]);
    }
  }
  const int rank = std::exchange(loop.rank, 0);
  for (int i = 0; i < rank; ++i) loop.Append(Axis(loop.axes[i]));
}

Plan PlanCopy(const View& source, const MutableView& destination) {
  Plan plan;
  plan.dtype = source.dtype();
  plan.slots[kOutSlot] = OutputSlot(destination);
  plan.slots[kFirstSlot] = InputSlot(source);
  for (int dim = source.rank() - 1; dim >= 0; --dim) {
    plan.loop.Append({source.sizes()[dim],
                      {ByteStride(destination, dim), ByteStride(source, dim)}});
  }
  SortLoop(plan.loop, kOutSlot);
  return plan;
}

int TransposedAxis(const Plan& plan) {
  const Axis* axes = plan.loop.axes;
  for (const int slot : {kFirstSlot, kSecondSlot}) {
    int closest = 0;
    for (int i = 1; i < plan.loop.rank; ++i) {
      const int64_t stride = axes[i].stride[slot];
      if (stride != 0 && stride < axes[closest].stride[slot]) closest = i;
    }
    if (closest != 0) return closest;
  }
  return 0;
}

}  // namespace gemops
