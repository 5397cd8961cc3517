#include "gemops/engines/gather/engine.h"

#include <algorithm>
#include <atomic>

#include "gemops/engines/gather/cpu/kernels.h"
#include "gemops/engines/gather/cpu/tiles.h"
#include "gemops/ops/cpu/tiler.h"
#include "gemops/ops/cpu/workspace.h"

namespace gemops::index {
namespace {

// If the indices will touch much of a table row in random order, prefetches the
// whole row sequentially, which is faster than missing on each cache line in
// turn.
void PrefetchWholeRow(const LookupTile& tile) {
  const int64_t bytes = tile.bounds.size * tile.bounds.stride;
  if (tile.has_rows() || tile.table.row_stride == 0 ||
      bytes > 4 * tile.extent.columns * SizeOf(tile.table.dtype)) {
    return;
  }
  for (int64_t at = 0; at < bytes; at += cpu::kCacheLine) {
    cpu::Prefetch(tile.table.data, at);
  }
}

// Gathers a tile with non-temporal stores. Those need whole cache lines, so
// short rows are first gathered into a staging buffer.
bool GatherStreaming(LookupTile tile) {
  const int64_t row_bytes = tile.extent.columns * SizeOf(tile.dense.dtype);
  if (tile.has_rows() && row_bytes >= cpu::kStreamingRowBytes) {
    return GatherTile(tile, tile.dense.SuitsStreaming(tile.extent));
  }
  if (!tile.dense.IsDense(tile.extent)) return GatherTile(tile);
  const cpu::Borrowed<cpu::Stage> stage;
  const cpu::Tile out = tile.dense;
  tile.dense = cpu::Tile::Dense(stage->bytes, out.dtype, tile.extent.columns);
  if (!GatherTile(tile)) return false;
  cpu::CopyTile(tile.dense, out, {1, tile.extent.Count()}, /*streaming=*/true);
  return true;
}

absl::Status Gather(const Stream& stream, const GatherWork& work) {
  const Nest& loop = work.iteration.loop;
  const int64_t element = SizeOf(work.iteration.dtype);
  const bool has_rows = loop.AxisOrUnit(0).stride[kIndexSlot] == 0;
  const double bytes = static_cast<double>(loop.Count()) *
                       static_cast<double>(2 * element + (has_rows ? 0 : 8));
  const bool streams = bytes >= cpu::StreamingBytes();
  const int64_t width =
      std::min(loop.AxisOrUnit(0).size, cpu::kStageBytes / element);
  // Long rows are not staged, so they can use larger tiles. That means fewer
  // stalls, since prefetching restarts with each tile.
  const int64_t capacity =
      has_rows && width * element >= cpu::kStreamingRowBytes
          ? cpu::kTaskBytes / 2
          : cpu::kStageBytes;
  const cpu::TiledNest tiles(loop, kGatherSlots, 1, 0,
                             {capacity / element / width, width});
  std::atomic<bool> ok = true;
  const auto gather = [&](const Offsets& offsets, cpu::Extent extent) {
    const LookupTile tile = LookupTile::Of(work, offsets, extent);
    PrefetchWholeRow(tile);
    if (!(streams ? GatherStreaming(tile) : GatherTile(tile))) ok = false;
  };
  cpu::ParallelForBytes(stream.executor(), tiles.count(),
                        std::max(bytes, CostOf(work.iteration)),
                        [&](int64_t begin, int64_t end) {
                          tiles.Visit(begin, end, gather);
                          if (streams) cpu::FinishStreaming();
                        });
  return ok ? absl::OkStatus()
            : absl::OutOfRangeError("an index is out of range");
}

absl::Status Join(const Stream& stream, const Joining& joining) {
  const Iteration& iteration = joining.iteration;
  const auto join = [&](const Offsets& offsets, cpu::Extent extent) {
    const cpu::Plane plane(iteration);
    for (int s = 1; s < iteration.slot_count(); ++s) {
      const cpu::Tile out = plane.TileOf(0, offsets);
      const cpu::Tile index = plane.TileOf(s, offsets);
      const Bounds bounds = joining.bounds[s];
      for (int64_t row = 0; row < extent.rows; ++row) {
        for (int64_t i = 0; i < extent.columns; ++i) {
          auto& offset = *reinterpret_cast<int64_t*>(out.At(row, i).data);
          const int64_t before = s == 1 ? joining.origin : offset;
          const int64_t position =
              bounds.PositionOf(LoadIndex(index.At(row, i).data, index.dtype));
          offset =
              (before | position) < 0 ? -1 : before + position * bounds.stride;
        }
      }
    }
  };
  cpu::Plane(iteration).ForEachTile(stream.executor(),
                                    cpu::kStageBytes / sizeof(int64_t), join);
  return absl::OkStatus();
}

}  // namespace

const Engine* CpuEngine() {
  static constexpr Engine kEngine = {Gather, ScatterOnCpu, ReduceSegmentsOnCpu,
                                     Join};
  return &kEngine;
}

}  // namespace gemops::index
