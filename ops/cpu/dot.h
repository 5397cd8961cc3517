// The operands of the loops in dot-inl.h.

#ifndef GEMOPS_OPS_CPU_DOT_H_
#define GEMOPS_OPS_CPU_DOT_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "gemops/device/dtype.h"
#include "gemops/ops/cpu/tile.h"

namespace gemops::cpu {

// How many rows of a matrix one tile of dot products takes.
inline constexpr int kDotsInTile = 4;

// This many floats are a whole number of vectors on every target.
inline constexpr int64_t kWholeFloats = 16;

constexpr int64_t PadTo(int64_t count, int64_t multiple) {
  return (count + multiple - 1) / multiple * multiple;
}

// Dense rows of floats, `stride` floats apart.
struct FloatRows {
  float* operator[](int64_t row) const { return data + row * stride; }

  FloatRows From(int64_t row, int64_t column = 0) const {
    return {(*this)[row] + column, stride};
  }

  Tile AsTile() const { return Tile::Dense(data, DType::kFloat32, stride); }

  float* data;
  int64_t stride;
};

// Dense rows of a matrix, each with its own address.
struct RowList {
  const std::byte* const* rows;
  int count;
  int64_t columns;  // A multiple of kWholeFloats.
  // Whatever is read, the bytes this much further on are prefetched.
  int64_t ahead;
};

// Multiplies the first `rows` rows of `input` by a matrix or by its transpose,
// and adds the result to `to`.
using RowListLoop = void (*)(FloatRows input, int rows, const RowList& matrix,
                             FloatRows to);

// CopyTile, with less to set up if both tiles are dense.
inline void CopyRows(const Tile& from, const Tile& to, Extent extent) {
  if (extent.columns == 1 && extent.rows > 1) {
    return CopyRows(from.Transposed(), to.Transposed(), {1, extent.rows});
  }
  if (from.IsDense(extent) && to.IsDense(extent)) {
    return Cast(from.data, from.dtype, to.data, to.dtype, extent.Count());
  }
  CopyTile(from, to, extent);
}

// Copies into dense rows, and fills each with zeros up to its stride.
inline void CopyAndPadRows(const Tile& from, const Tile& to, Extent extent) {
  CopyRows(from, to, extent);
  const int64_t padding = to.row_stride - extent.columns * to.column_stride;
  for (int64_t row = 0; padding > 0 && row < extent.rows; ++row) {
    std::memset(to.At(row, extent.columns).data, 0, padding);
  }
}

}  // namespace gemops::cpu

#endif  // GEMOPS_OPS_CPU_DOT_H_
