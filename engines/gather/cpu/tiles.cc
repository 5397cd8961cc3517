#include "gemops/engines/gather/cpu/tiles.h"

#include <atomic>

#include "gemops/device/dtype_set.h"
#include "gemops/ops/cpu/tiler.h"
#include "gemops/ops/layout.h"

namespace gemops::index {
namespace {

constexpr int64_t kChunk = 16;
constexpr int64_t kCheckedAtOnce = 4096;

void CopyRun(std::byte* to, const std::byte* from, int64_t bytes) {
  if (bytes > cpu::kShortRowBytes) {
    std::memcpy(to, from, bytes);
    return;
  }
  for (int64_t at = 0; at < bytes - kChunk; at += kChunk) {
    std::memcpy(to + at, from + at, kChunk);
    // Keeps the compiler from turning the loop into a call of memcpy.
    asm volatile("");
  }
  std::memcpy(to + bytes - kChunk, from + bytes - kChunk, kChunk);
}

// These functions take the tile by value. Through a reference, any store of
// bytes could alias it, and force its fields to be reloaded.

// Dense rows of fewer than 2 * kPiece bytes: two moves each, which may overlap.
// The loop is so short that the core runs many rows ahead without a prefetch.
template <int64_t kPiece = kChunk>
bool GatherShortRows(const LookupTile tile, int64_t bytes) {
  if constexpr (kPiece > 1) {
    if (bytes < kPiece) return GatherShortRows<kPiece / 2>(tile, bytes);
  }
  const int64_t last = bytes - kPiece;
  for (int64_t row = 0; row < tile.extent.rows; ++row) {
    const int64_t position = tile.PositionAt(row);
    if (position < 0) return false;
    std::byte* to = tile.dense.At(row, 0).data;
    const std::byte* from =
        tile.table.At(row, 0).data + position * tile.bounds.stride;
    std::memcpy(to, from, kPiece);
    std::memcpy(to + last, from + last, kPiece);
  }
  return true;
}

template <size_t kSize>
bool GatherRows(const LookupTile tile, bool streaming) {
  const auto [rows, columns] = tile.extent;
  const int64_t bytes = columns * kSize;
  const bool are_runs = tile.dense.HasDenseRows() && tile.table.HasDenseRows();
  if (are_runs && bytes < 2 * kChunk) return GatherShortRows(tile, bytes);
  const int64_t ahead = RowsAhead(bytes);
  for (int64_t row = -ahead; row < rows; ++row) {
    if (row + ahead < rows) {
      const int64_t position = tile.PositionAt(row + ahead);
      if (position < 0) return false;
      PrefetchRow(
          tile.table.At(row + ahead, 0).data + position * tile.bounds.stride,
          bytes);
    }
    if (row < 0) continue;
    const cpu::Tile to = tile.dense.At(row, 0);
    cpu::Tile from = tile.table.At(row, 0);
    from.data +=
        std::max<int64_t>(tile.PositionAt(row), 0) * tile.bounds.stride;
    if (are_runs ? streaming : bytes > cpu::kShortRowBytes) {
      cpu::CopyTile(from, to, {1, columns}, are_runs);
    } else if (are_runs) {
      CopyRun(to.data, from.data, bytes);
    } else {
      for (int64_t i = 0; i < columns; ++i) {
        std::memcpy(to.At(0, i).data, from.At(0, i).data, kSize);
      }
    }
  }
  return true;
}

template <size_t kSize, class Index>
bool GatherElements(const LookupTile tile) {
  const auto [rows, columns] = tile.extent;
  const auto size = static_cast<uint64_t>(tile.bounds.size);
  for (int64_t row = 0; row < rows; ++row) {
    std::byte* to = tile.dense.At(row, 0).data;
    const std::byte* from = tile.table.At(row, 0).data;
    const std::byte* index = tile.index.At(row, 0).data;
#pragma GCC unroll 4
    for (int64_t i = 0; i < columns; ++i) {
      int64_t position = LoadAt<Index>(index + i * tile.index.column_stride);
      if (static_cast<uint64_t>(position) >= size) [[unlikely]] {
        position = tile.bounds.PositionOf(position);
        if (position < 0) return false;
      }
      std::memcpy(
          to + i * tile.dense.column_stride,
          from + i * tile.table.column_stride + position * tile.bounds.stride,
          kSize);
    }
  }
  return true;
}

template <size_t kSize>
bool GatherOf(const LookupTile& tile, bool streaming) {
  if (tile.has_rows()) return GatherRows<kSize>(tile, streaming);
  return tile.index.dtype == DType::kInt64
             ? GatherElements<kSize, int64_t>(tile)
             : GatherElements<kSize, int32_t>(tile);
}

// Whether all `count` indices are in range. It ORs together the sign bits of
// differences, which vectorizes on any SIMD target, even without 64-bit
// comparisons.
template <class Index>
bool AreWithin(const std::byte* data, int64_t stride, int64_t count,
               Bounds bounds) {
  const uint64_t below = bounds.wraps ? bounds.size : 0;
  const uint64_t last = bounds.size - 1;
  uint64_t signs = 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto index =
        static_cast<uint64_t>(int64_t{LoadAt<Index>(data + i * stride)});
    signs |= (index + below) | (last - index);
  }
  return signs >> 63 == 0;
}

}  // namespace

LookupTile LookupTile::Of(const GatherWork& work, const Offsets& offsets,
                          cpu::Extent extent) {
  const Iteration& iteration = work.iteration;
  const auto tile_of = [&](int s) -> cpu::Tile {
    return {DataOf(iteration.slots[s]) + offsets[s],
            s == kIndexSlot ? iteration.slots[s].dtype : iteration.dtype,
            iteration.loop.AxisOrUnit(1).stride[s],
            iteration.loop.AxisOrUnit(0).stride[s]};
  };
  return {tile_of(kDenseSlot), tile_of(kTableSlot), tile_of(kIndexSlot), extent,
          work.bounds};
}

double CostOf(const Iteration& iteration) {
  // A row that an index selects takes some 4 ns to start, and an element that
  // is moved alone half a nanosecond.
  constexpr int64_t kRowBytes = 128;
  constexpr int64_t kElementBytes = 16;
  const NestAxis& inner = iteration.loop.AxisOrUnit(0);
  const int64_t element = SizeOf(iteration.dtype);
  const bool has_runs =
      inner.stride[kIndexSlot] == 0 && inner.stride[kTableSlot] == element;
  return static_cast<double>(iteration.loop.Count()) *
         static_cast<double>(
             2 * element + (has_runs ? kRowBytes / inner.size : kElementBytes));
}

bool GatherTile(const LookupTile& tile, bool streaming) {
  return VisitDType(BitsDType(tile.dense.dtype), [&]<class T>(T) {
    return GatherOf<sizeof(T)>(tile, streaming);
  });
}

std::optional<int64_t> FindBad(Executor& executor, const View& index,
                               Bounds bounds) {
  if (index.numel() == 0) return std::nullopt;
  Nest loop;
  for (const int64_t dim : MemoryOrder(index)) {
    const int64_t stride = ByteStride(index, static_cast<int>(dim));
    if (stride != 0) loop.Append({index.sizes()[dim], {stride}});
  }
  const auto* data = static_cast<const std::byte*>(index.data());
  const int64_t across = loop.AxisOrUnit(0).stride[0];
  const int64_t down = loop.AxisOrUnit(1).stride[0];
  const int64_t width = std::min(loop.AxisOrUnit(0).size, kCheckedAtOnce);
  const cpu::TiledNest tiles(loop, 1, 1, 0, {kCheckedAtOnce / width, width});
  std::atomic<bool> has_bad = false;
  const auto check = [&](const Offsets& offsets, cpu::Extent extent) {
    for (int64_t row = 0; row < extent.rows; ++row) {
      const std::byte* first = data + offsets[0] + row * down;
      const int64_t count = extent.columns;
      const bool are_within =
          index.dtype() == DType::kInt32
              ? AreWithin<int32_t>(first, across, count, bounds)
          : across == sizeof(int64_t)
              ? AreWithin<int64_t>(first, sizeof(int64_t), count, bounds)
              : AreWithin<int64_t>(first, across, count, bounds);
      if (!are_within) has_bad = true;
    }
  };
  cpu::ParallelForBytes(
      executor, tiles.count(),
      static_cast<double>(loop.Count() * SizeOf(index.dtype())),
      [&](int64_t begin, int64_t end) { tiles.Visit(begin, end, check); });

  for (int64_t i = 0; has_bad && i < loop.Count(); ++i) {
    const int64_t each = LoadIndex(data + loop.OffsetsAt(i)[0], index.dtype());
    if (bounds.PositionOf(each) < 0) return each;
  }
  return std::nullopt;
}

}  // namespace gemops::index
