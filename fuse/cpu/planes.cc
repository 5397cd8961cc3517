#include "gemops/fuse/cpu/planes.h"

#include <algorithm>

namespace gemops::fuse {

void Planes::Arrange(const Kernel& kernel, const TileBox& full_tile,
                     uint64_t predicated_axes) {
  const auto has_window = [&](size_t i) {
    return (predicated_axes >> axes[i].number & 1) != 0;
  };
  for (size_t i = 1; i < axes.size();) {
    const Axis& inner = axes[i - 1];
    const int64_t size = inner.times * kernel.sizes[inner.number];
    const auto continues = [&](int64_t outer_stride, int64_t inner_stride) {
      return outer_stride == inner_stride * size;
    };
    // A window stays one range only on the outer axis of the two, and only a
    // plane's own axes are clipped in units of `times`.
    const bool keeps_windows = !has_window(i - 1) && (!has_window(i) || i == 1);
    if (keeps_windows && inner.SizeIn(full_tile) == size &&
        std::ranges::equal(axes[i].strides, inner.strides, continues)) {
      axes[i] = {axes[i].number, size, inner.strides};
      axes.erase(axes.begin() + i - 1);
    } else {
      ++i;
    }
  }

  while (axes.size() < 2) axes.push_back({kernel.rank()});
  const auto size_of = [&](const Axis& axis) { return axis.SizeIn(full_tile); };
  Axis* const second = axes.begin() + 1;
  std::iter_swap(second,
                 std::ranges::max_element(second, axes.end(), {}, size_of));
}

}  // namespace gemops::fuse
