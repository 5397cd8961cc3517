// Two-dimensional pieces of an operand, and copies between them. The engines'
// loops see only dense rows of one dtype; everything else goes through here.

#ifndef GEMOPS_OPS_CPU_TILE_H_
#define GEMOPS_OPS_CPU_TILE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "gemops/device/dtype.h"
#include "gemops/ops/cpu/tuning.h"

namespace gemops::cpu {

// A hint, so it may point anywhere.
inline void Prefetch(const std::byte* data, int64_t ahead = kPrefetchBytes) {
  __builtin_prefetch(
      reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(data) + ahead));
}

// How far ahead to prefetch while reading rows: those with gaps between them
// look to a later row instead of into the gap.
inline int64_t PrefetchDistance(int64_t row_bytes, int64_t row_stride,
                                int64_t least = kPrefetchBytes) {
  if (row_stride <= std::max<int64_t>(row_bytes, 0) ||
      row_bytes > kGappedRowBytes) {
    return least;
  }
  int64_t ahead = row_stride * (row_bytes > kShortRowBytes ? 1 : kPrefetchRows);
  while (ahead < least) ahead *= 2;
  return ahead;
}

struct Extent {
  int64_t Count() const { return rows * columns; }

  int64_t rows;
  int64_t columns;
};

// Strides are in bytes.
struct Tile {
  static Tile Dense(void* data, DType dtype, int64_t columns) {
    return {static_cast<std::byte*>(data), dtype, columns * SizeOf(dtype),
            SizeOf(dtype)};
  }

  bool HasDenseRows() const { return column_stride == SizeOf(dtype); }
  bool IsDense(Extent extent) const {
    return HasDenseRows() &&
           (extent.rows == 1 || row_stride == extent.columns * column_stride);
  }

  // Whether its rows are worth storing past the caches.
  bool SuitsStreaming(Extent extent) const {
    const int64_t row_bytes = extent.columns * column_stride;
    const int64_t edges =
        reinterpret_cast<intptr_t>(data) | row_bytes | row_stride;
    return HasDenseRows() &&
           (row_bytes >= kStreamingRowBytes || edges % kCacheLine == 0);
  }

  Tile At(int64_t row, int64_t column) const {
    return {data + row * row_stride + column * column_stride, dtype, row_stride,
            column_stride};
  }
  Tile Transposed() const { return {data, dtype, column_stride, row_stride}; }

  std::byte* data;
  DType dtype;
  int64_t row_stride;
  int64_t column_stride;
};

// Copies between tiles that do not overlap, converting if their dtypes differ.
// With `streaming` it may store past the caches: call FinishStreaming() before
// another thread reads the result.
void CopyTile(const Tile& from, const Tile& to, Extent extent,
              bool streaming = false);
void FinishStreaming();

// The same for dense rows of one dtype that are few enough to be in the L2
// cache, with less to set up.
void CopyCachedRows(const Tile& from, const Tile& to, Extent extent);

// Converts `count` adjacent elements to another dtype, or to the same.
void Cast(const void* from, DType from_dtype, void* to, DType to_dtype,
          int64_t count);

// Divides `count` numbers in place.
void DivideAll(double* values, int64_t count, int64_t divisor);

}  // namespace gemops::cpu

#endif  // GEMOPS_OPS_CPU_TILE_H_
