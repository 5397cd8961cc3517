// Scatters that write directly to the table. Each element of the table belongs
// to one thread, which applies the writes to it in their order.

#include <algorithm>
#include <atomic>
#include <utility>

#include "gemops/device/dtype_set.h"
#include "gemops/engines/gather/cpu/kernels.h"
#include "gemops/engines/gather/cpu/tiles.h"
#include "gemops/ops/cpu/tiler.h"

namespace gemops::index {
namespace {

constexpr int64_t kTileRows = 256;
// When threads split a row's columns, each piece has this many bytes.
constexpr int64_t kPieceBytes = 1024;
// When threads split the table's positions, each thread reads every index. To
// amortize that, a row must have this many bytes for each share.
constexpr int64_t kBytesForIndex = 16;
constexpr int64_t kMostShares = 16;

// The positions that one thread writes.
struct Share {
  int64_t begin;
  int64_t end;
};

template <class T, Combine kCombine>
struct Scatterer {
  static void Put(std::byte* to, const std::byte* from, T scale) {
    T next = LoadAt<T>(from);
    if constexpr (kCombine == Combine::kSum) next = lanes::Mul(next, scale);
    *reinterpret_cast<T*>(to) = Combined(kCombine, LoadAt<T>(to), next);
  }

  static void PutRun(std::byte* __restrict to, const std::byte* __restrict from,
                     int64_t count, T scale) {
    for (int64_t i = 0; i < count; ++i) {
      Put(to + i * sizeof(T), from + i * sizeof(T), scale);
    }
  }

  static void Rows(const LookupTile tile, const ScatterRules& rules,
                   Share share) {
    const T scale = LoadAt<T>(rules.scale.bytes);
    std::pair<std::byte*, const std::byte*> own[kTileRows];
    int64_t count = 0;
    for (int64_t row = 0; row < tile.extent.rows; ++row) {
      const int64_t position = tile.PositionAt(row);
      own[count] = {tile.table.At(row, 0).data + position * tile.bounds.stride,
                    tile.dense.At(row, 0).data};
      count += (position >= share.begin) & (position < share.end) &
               (position != rules.skipped);
    }
    const int64_t columns = tile.extent.columns;
    const int64_t bytes = columns * sizeof(T);
    const int64_t ahead = RowsAhead(bytes);
    for (int64_t n = -ahead; n < count; ++n) {
      if (n + ahead < count) {
        PrefetchRow(own[n + ahead].first, bytes);
        PrefetchRow(own[n + ahead].second, bytes);
      }
      if (n < 0) continue;
      const auto [to, from] = own[n];
      if (tile.table.HasDenseRows() && tile.dense.HasDenseRows()) {
        PutRun(to, from, columns, scale);
        continue;
      }
      for (int64_t i = 0; i < columns; ++i) {
        Put(to + i * tile.table.column_stride,
            from + i * tile.dense.column_stride, scale);
      }
    }
  }

  template <class Index>
  static void Elements(const LookupTile tile, const ScatterRules rules) {
    const T scale = LoadAt<T>(rules.scale.bytes);
    const auto size = static_cast<uint64_t>(tile.bounds.size);
    for (int64_t row = 0; row < tile.extent.rows; ++row) {
      for (int64_t i = 0; i < tile.extent.columns; ++i) {
        int64_t position = LoadAt<Index>(tile.index.At(row, i).data);
        if (static_cast<uint64_t>(position) >= size) [[unlikely]] {
          position = tile.bounds.PositionOf(position);
          if (position < 0) continue;
        }
        std::byte* to =
            tile.table.At(row, i).data + position * tile.bounds.stride;
        const std::byte* from = tile.dense.At(row, i).data;
        if constexpr (kCombine == Combine::kReplace) {
          std::atomic_ref(*reinterpret_cast<T*>(to))
              .store(LoadAt<T>(from), std::memory_order_relaxed);
        } else if (position != rules.skipped) {
          Put(to, from, scale);
        }
      }
    }
  }

  static void Run(const LookupTile& tile, const ScatterRules& rules,
                  Share share) {
    if (tile.index.column_stride == 0) return Rows(tile, rules, share);
    tile.index.dtype == DType::kInt64 ? Elements<int64_t>(tile, rules)
                                      : Elements<int32_t>(tile, rules);
  }
};

using Loop = void (*)(const LookupTile&, const ScatterRules&, Share);

Loop LoopFor(DType dtype, Combine combine) {
  Loop loop = nullptr;
  ForEachDTypeIn<kNumberDTypes>([&]<class T>(T, int) {
    if (DTypeOf<T>() != dtype) return;
    if constexpr (kBitDTypes.Has(DTypeOf<T>())) {
      loop = Scatterer<T, Combine::kReplace>::Run;
    }
    if constexpr (!lanes::kIsHalf<T>) {
      if (combine == Combine::kSum) loop = Scatterer<T, Combine::kSum>::Run;
      if (combine == Combine::kMax) loop = Scatterer<T, Combine::kMax>::Run;
      if (combine == Combine::kMin) loop = Scatterer<T, Combine::kMin>::Run;
      if (combine == Combine::kProduct) {
        loop = Scatterer<T, Combine::kProduct>::Run;
      }
    }
  });
  return loop;
}

// How threads divide a scatter: into `pieces` ranges of `step` along loop axis
// `axis` or, if that is negative, along the table's positions.
struct Split {
  int axis = -1;
  int64_t step = 1;
  int64_t pieces = 1;
};

Split SplitOf(const Update& update) {
  const Nest& loop = update.iteration.loop;
  const int64_t element = SizeOf(update.iteration.dtype);
  const bool has_rows = loop.AxisOrUnit(0).stride[kIndexSlot] == 0;
  const bool races = !has_rows && update.rules.may_race &&
                     update.rules.combine == Combine::kReplace;
  Split best;
  if (has_rows) {
    const int64_t shares = std::clamp<int64_t>(
        loop.AxisOrUnit(0).size * element / kBytesForIndex, 1, kMostShares);
    best.step = cpu::CeilDiv(update.bounds.size, shares);
    best.pieces = cpu::CeilDiv(update.bounds.size, best.step);
  }
  for (int axis = 0; axis < loop.rank; ++axis) {
    if (loop.axes[axis].stride[kTableSlot] == 0 && !races) continue;
    const int64_t step =
        axis == 0 ? (has_rows ? kPieceBytes : 2 * cpu::kCacheLine) / element
                  : 1;
    const int64_t pieces = cpu::CeilDiv(loop.axes[axis].size, step);
    if (pieces >= std::min(best.pieces, kMostShares)) {
      best = {axis, step, pieces};
    }
  }
  return best;
}

}  // namespace

absl::Status ScatterOnCpu(const Stream& stream, const Update& update) {
  const Nest& whole = update.iteration.loop;
  const Loop run = LoopFor(update.iteration.dtype, update.rules.combine);
  const Split split = SplitOf(update);
  const auto run_pieces = [&](int64_t begin, int64_t end) {
    Nest loop = whole;
    Share share = {0, update.bounds.size};
    Offsets start = {};
    if (split.axis >= 0) {
      NestAxis& axis = loop.axes[split.axis];
      axis.size = std::min(end * split.step, axis.size) - begin * split.step;
      for (int s = 0; s < kGatherSlots; ++s) {
        start[s] = begin * split.step * axis.stride[s];
      }
    } else if (split.pieces > 1) {
      share = {begin * split.step, end * split.step};
    }
    const cpu::TiledNest tiles(loop, kGatherSlots, 1, 0,
                               {kTileRows, loop.AxisOrUnit(0).size});
    tiles.Visit(0, tiles.count(), [&](Offsets offsets, cpu::Extent extent) {
      for (int s = 0; s < kGatherSlots; ++s) offsets[s] += start[s];
      run(LookupTile::Of(update, offsets, extent), update.rules, share);
    });
  };
  cpu::ParallelForBytes(stream.executor(), split.pieces,
                        CostOf(update.iteration), run_pieces);
  return absl::OkStatus();
}

}  // namespace gemops::index
