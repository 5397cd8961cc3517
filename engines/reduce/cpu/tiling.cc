#include "gemops/engines/reduce/cpu/tiling.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "gemops/engines/reduce/cpu/engine.h"
#include "gemops/ops/cpu/tiler.h"
#include "gemops/ops/cpu/tuning.h"

namespace gemops::cpu {
namespace {

// Fewer columns than this leave most of a vector idle.
constexpr int64_t kNarrow = 8;
// Narrow dense rows are joined into rows of up to kJoinedWidth elements,
// provided that at least kJoinedRows joined rows remain.
constexpr int64_t kJoinedWidth = 1024;
constexpr int64_t kJoinedRows = 16;
// Tiles of up to this many elements are staged in layers, since setting up each
// one costs more than copying it.
constexpr int64_t kLayeredPlane = 512;
// Layers along a kept axis need fewer outputs per row than this. A longer row
// amortizes its own set-up.
constexpr int64_t kLayeredOutputs = 128;
// The length in elements of a staged tile's short side.
constexpr int64_t kStagedSide = 32;
// Enough pieces to balance 64 threads.
constexpr int64_t kPieces = 128;
// The size limit of a tile of rows that is read in place. It is large because a
// tile is read as four streams, and each new stream starts slowly.
constexpr double kMaxTileBytes = 1 << 20;
// The chunks' accumulators take at most this many bytes plus 1/128 of the
// input's size.
constexpr double kScratchBytes = 768 << 10;
// The time that starting and finishing one output takes, in bytes.
constexpr double kOutputBytes = 32;

bool LiesCloser(const NestAxis& a, const NestAxis& b) {
  return Spacing(a.stride[kReduceInputSlot]) <
         Spacing(b.stride[kReduceInputSlot]);
}

}  // namespace

ReduceTiling::ReduceTiling(const Iteration& iteration, bool layers_reduced)
    : kept(iteration.loop.AxisOrUnit(0)),
      reduced(iteration.reduced.AxisOrUnit(0)),
      input_bytes(static_cast<double>(iteration.loop.Count() *
                                      iteration.reduced.Count()) *
                  SizeOf(iteration.slots[kReduceInputSlot].dtype)),
      outputs(static_cast<double>(iteration.loop.Count())) {
  if (LayOutLayers(iteration, layers_reduced)) return;
  if (kept.size * reduced.size < kSmallPlane) {
    const int far_kept = LongestAxis(iteration.loop, 0);
    const int far_reduced = LongestAxis(iteration.reduced, 0);
    if (iteration.loop.AxisOrUnit(far_kept).size * reduced.size >
        iteration.reduced.AxisOrUnit(far_reduced).size * kept.size) {
      kept = iteration.loop.AxisOrUnit(kept_axis = far_kept);
    } else {
      reduced = iteration.reduced.AxisOrUnit(reduced_axis = far_reduced);
    }
  }

  const int64_t element = SizeOf(iteration.dtype);
  const bool converts =
      iteration.slots[kReduceInputSlot].dtype != iteration.dtype;
  if (!converts && kept.stride[kReduceInputSlot] == element &&
      reduced.stride[kReduceInputSlot] == kept.size * element) {
    rows_joined =
        static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(
            std::min(kJoinedWidth / kept.size, reduced.size / kJoinedRows),
            1)));
  }

  const bool rows_are_closer = kept.size == 1 || LiesCloser(reduced, kept);
  const bool rows_are_longer = reduced.size >= kept.size;
  by_rows = rows_are_closer
                ? rows_are_longer || reduced.size >= kShortRow
                : rows_are_longer && kept.size * rows_joined < kNarrow;
  if (by_rows) rows_joined = 1;
  const NestAxis& along = by_rows ? reduced : kept;
  staged =
      converts || (along.size > 1 && along.stride[kReduceInputSlot] != element);

  const auto direct_bytes = static_cast<int64_t>(
      std::clamp<double>(input_bytes / kPieces, kTaskBytes, kMaxTileBytes));
  const int64_t capacity = (staged ? kStageBytes : direct_bytes) / element;
  if (by_rows) {
    const int64_t least_rows =
        rows_are_closer ? 1 : std::min(kept.size, kNarrow);
    tile_reduced = std::min(reduced.size, capacity / least_rows);
    tile_kept = std::min(capacity / tile_reduced, kMaxStrip);
    // The loop takes rows four at a time.
    if (tile_kept > 4) tile_kept -= tile_kept % 4;
  } else if (staged) {
    tile_kept = std::min(
        {kept.size, kMaxStrip, capacity / std::min(reduced.size, kStagedSide)});
    tile_reduced = std::min(capacity / tile_kept, kMaxSteps);
  } else {
    tile_kept = kMaxStrip;
    tile_reduced = kMaxSteps * rows_joined;
  }
  tile_kept = std::min(tile_kept, kept.size);
}

bool ReduceTiling::LayOutLayers(const Iteration& iteration,
                                bool layers_reduced) {
  const int64_t capacity = kStageBytes / SizeOf(iteration.dtype);
  const int64_t plane = kept.size * reduced.size;
  const int64_t next_kept = iteration.loop.AxisOrUnit(1).size;
  const int64_t next_reduced = iteration.reduced.AxisOrUnit(1).size;
  by_rows = kept.size == 1 || LiesCloser(reduced, kept);
  if (plane > kLayeredPlane) return false;
  if (layers_reduced && by_rows && next_reduced > kept.size * next_kept) {
    tile_kept = 1;
    reduced_layers = std::min(capacity / reduced.size, next_reduced);
  } else if (!by_rows && next_kept >= kNarrow && reduced.size <= kMaxSteps &&
             kept.size < kLayeredOutputs) {
    tile_kept = kept.size;
    kept_layers =
        std::min({capacity / plane, kMaxStrip / kept.size, next_kept});
  } else {
    return false;
  }
  tile_reduced = reduced.size;
  return staged = true;
}

double ReduceTiling::Cost() const {
  // Staging reads and writes each element once more.
  return input_bytes * (staged ? 3 : 1) + outputs * kOutputBytes;
}

int64_t ReduceTiling::Chunks(int64_t kept_tiles, int64_t reduced_tiles) const {
  if (reduced_tiles == 1) return 1;
  const double for_threads =
      std::min<double>(input_bytes / kTaskBytes, kPieces);
  const double for_memory =
      (kScratchBytes + input_bytes / 128) /
      static_cast<double>(tile_kept * kept_layers * 2 * sizeof(int64_t));
  const auto pieces = static_cast<int64_t>(std::min(for_threads, for_memory));
  return std::clamp<int64_t>(pieces / kept_tiles, 1, reduced_tiles);
}

}  // namespace gemops::cpu
