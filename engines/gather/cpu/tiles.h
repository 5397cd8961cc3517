// Two-dimensional pieces of a gather or a scatter, on the CPU.

#ifndef GEMOPS_ENGINES_GATHER_CPU_TILES_H_
#define GEMOPS_ENGINES_GATHER_CPU_TILES_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

#include "gemops/device/executor.h"
#include "gemops/engines/gather/work.h"
#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/view.h"

namespace gemops::index {

template <class T>
T LoadAt(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

inline int64_t LoadIndex(const std::byte* from, DType dtype) {
  return dtype == DType::kInt64 ? LoadAt<int64_t>(from) : LoadAt<int32_t>(from);
}

// The address of a slot's first element, or of its immediate.
inline std::byte* DataOf(const Slot& slot) {
  return slot.role == Slot::Role::kImmediate
             ? const_cast<std::byte*>(slot.immediate.bytes)
             : slot.data;
}

// Prefetches the start of a table row. The hardware prefetcher cannot predict
// which row comes next, but it continues along a row once reads have begun.
inline void PrefetchRow(const std::byte* row, int64_t bytes) {
  const int64_t reach = std::min(bytes, cpu::kShortRowBytes);
  for (int64_t at = 0; at < reach; at += cpu::kCacheLine) {
    cpu::Prefetch(row, at);
  }
  cpu::Prefetch(row, reach - 1);
}

// How many rows ahead to prefetch, for rows of `bytes`.
inline int64_t RowsAhead(int64_t bytes) {
  return std::clamp<int64_t>(cpu::kMapPrefetchBytes / bytes, 2,
                             cpu::kPrefetchRows);
}

struct LookupTile {
  // Columns lie along the loop's first axis, and rows along its second.
  static LookupTile Of(const GatherWork& work, const Offsets& offsets,
                       cpu::Extent extent);

  // Whether one index stands for each whole row.
  bool has_rows() const {
    return index.column_stride == 0 || extent.columns == 1;
  }
  int64_t PositionAt(int64_t row, int64_t column = 0) const {
    return bounds.PositionOf(
        LoadIndex(index.At(row, column).data, index.dtype));
  }

  cpu::Tile dense;
  cpu::Tile table;
  cpu::Tile index;
  cpu::Extent extent;
  Bounds bounds;
};

// Returns false if an index is out of range, in which case part of the tile may
// have been written. `streaming` is as for cpu::CopyTile.
bool GatherTile(const LookupTile& tile, bool streaming = false);

// The first index that is out of range, if any is.
std::optional<int64_t> FindBad(Executor& executor, const View& index,
                               Bounds bounds);

// The time of a gather or a scatter, in bytes; see cpu::ParallelForBytes().
double CostOf(const Iteration& iteration);

}  // namespace gemops::index

#endif  // GEMOPS_ENGINES_GATHER_CPU_TILES_H_
