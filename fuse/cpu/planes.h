// Walking a tile of three or more axes with loops that take a matrix.

#ifndef GEMOPS_FUSE_CPU_PLANES_H_
#define GEMOPS_FUSE_CPU_PLANES_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "gemops/fuse/cpu/tiling.h"
#include "gemops/ops/cpu/tile.h"

namespace gemops::fuse {

// The axes of a tile as an op on up to three operands walks them. The first two
// make a plane's columns and rows, and each position along the rest has a
// plane.
struct Planes {
  static constexpr int kOperands = 3;
  using Tiles = std::array<cpu::Tile, kOperands>;

  struct Axis {
    int64_t SizeIn(const TileBox& box) const {
      return times * box.sizes[number];
    }

    int64_t number;     // An index into a TileBox's starts and sizes.
    int64_t times = 1;  // The positions of the inner axes that it has taken in.
    std::array<int64_t, kOperands> strides = {};
  };

  // Call this once `axes` lists a tile's, innermost first. It merges those that
  // continue one another in every operand. The innermost then makes a plane's
  // columns, and the longest of the others its rows. `predicated_axes` has a
  // bit for each axis along which the op has a window: it is a predicated load
  // that reads memory only in one range of that axis's positions.
  void Arrange(const Kernel& kernel, const TileBox& full_tile,
               uint64_t predicated_axes);

  // Calls `visit(tiles, extent)` for each plane of `box`, where `tiles` have
  // the operands' dtypes and first elements. During each call, `box` starts at
  // the plane along every axis whose `times` is 1.
  template <class Visitor>
  void ForEach(TileBox& box, Tiles tiles, Visitor visit) const {
    for (int n = 0; n < kOperands; ++n) {
      tiles[n].column_stride = axes[0].strides[n];
      tiles[n].row_stride = axes[1].strides[n];
    }
    Walk(axes.size() - 1, box, tiles, visit);
  }

  absl::InlinedVector<Axis, 2> axes;

 private:
  template <class Visitor>
  void Walk(size_t depth, TileBox& box, Tiles tiles, Visitor& visit) const {
    if (depth == 1) {
      return visit(tiles,
                   cpu::Extent{axes[1].SizeIn(box), axes[0].SizeIn(box)});
    }
    const auto& [number, times, strides] = axes[depth];
    const int64_t size = times * box.sizes[number];
    for (int64_t i = 0; i < size; ++i) {
      Walk(depth - 1, box, tiles, visit);
      ++box.starts[number];
      for (int n = 0; n < kOperands; ++n) tiles[n].data += strides[n];
    }
    box.starts[number] -= size;
  }
};

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_CPU_PLANES_H_
