// Feeds an op's loop with tiles, staging those that it cannot use in place.

#include "gemops/engines/map/cpu/engine.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "gemops/device/cause.h"
#include "gemops/engines/map/cpu/blocks.h"
#include "gemops/engines/map/cpu/feed.h"
#include "gemops/engines/map/cpu/lookup.h"
#include "gemops/ops/cpu/tiler.h"
#include "gemops/ops/cpu/tuning.h"
#include "gemops/ops/cpu/workspace.h"
#include "gemops/ops/launch.h"

namespace gemops::cpu {
namespace {

constexpr int64_t kInterpretedCachedBytes = 8 << 20;

// Rows shorter than this would spend their time in partial vectors, so a tile
// of them is gathered and computed as one long row.
constexpr int64_t kShortRow = 32;
// A multiple of this many bytes is a whole number of vectors on any SIMD
// target.
constexpr int64_t kRowMultiple = 64;
// Replaces kShortRow for rows that end in a partial vector. Below this length,
// that vector costs more than gathering does.
constexpr int64_t kRaggedRow = 128;

class Mapper {
 public:
  Mapper(const MapLoops& loops, const Iteration& iteration)
      : loops_(loops),
        tuned_(loops.tuned[static_cast<int>(iteration.dtype)] != nullptr),
        iteration_(iteration),
        plane_(iteration),
        in_place_(IsInPlace(iteration)),
        streams_(plane_.Streams()) {
    const auto [rows, columns] = plane_.extent();
    const int64_t element = SizeOf(iteration.dtype);
    if (rows > 1 && (!plane_.transposed() || columns <= kTransposedSide)) {
      // A tuned loop avoids a partial vector by overlapping a row's last vector
      // with the one before, unless the op is in place or the row is too short.
      const bool has_partial_vectors =
          columns * element % kRowMultiple != 0 &&
          (in_place_ || !tuned_ || columns * element < kRowMultiple);
      flattens_ = columns < (has_partial_vectors ? kRaggedRow : kShortRow);
    }
    const bool gathers = tuned_ && loops.gathers &&
                         element >= kMinGappedElementBytes &&
                         !plane_.transposed() && !in_place_;
    for (int s = 0; s < iteration.slot_count(); ++s) {
      if (iteration.slots[s].data == nullptr) continue;
      const Tile tile = plane_.TileOf(s);
      // A reversed row is staged faster than it is gathered.
      const bool gapped =
          s >= iteration.outputs && gathers && tile.column_stride != element &&
          tile.column_stride != -element && tile.column_stride != 0;
      const bool usable =
          flattens_ ? tile.IsDense(plane_.extent())
                    : tile.HasDenseRows() || gapped || tile.column_stride == 0;
      if (!usable || tile.dtype != iteration.dtype) {
        staged_ |= 1U << s;
        // A tile that only changes its dtype is staged a vector at a time.
        plane_.AddCost(usable && !gapped ? element : kStagingBytes);
      } else if (gapped) {
        gapped_ |= 1U << s;
        plane_.AddCost(kStagingBytes);
      }
    }
    plane_.AddCost(ArithmeticBytes(loops, iteration.dtype));
  }

  bool Run(Executor& executor) const {
    const int64_t capacity =
        staged_ == 0 ? kTaskBytes / BytesPerElement(iteration_)
                     : (plane_.transposed() ? kStageBytes : kLinearStageBytes) /
                           SizeOf(iteration_.dtype);
    std::atomic<bool> ok = true;
    plane_.ForEachTile(
        executor, capacity, [&](const Offsets& offsets, Extent extent) {
          const bool stages =
              staged_ != 0 || (gapped_ != 0 && extent.columns < kMinGappedRow);
          if (!(stages ? RunStaged(offsets, extent)
                       : RunTile(offsets, extent, nullptr))) {
            ok = false;
          }
        });
    return ok;
  }

 private:
  bool IsStaged(int s) const { return (staged_ >> s & 1) != 0; }

  MapRows Input(int s, const Offsets& offsets, Extent extent,
                Stage* stages) const {
    const Slot& slot = iteration_.slots[s];
    if (slot.role == Slot::Role::kImmediate) {
      return ImmediateRows(iteration_, slot);
    }
    Tile tile = plane_.TileOf(s, offsets);
    const bool repeats =
        tile.column_stride == 0 && (!flattens_ || tile.row_stride == 0);
    const bool gapped = (gapped_ >> s & 1) != 0;
    if (gapped && extent.columns >= kMinGappedRow) {
      return {tile.data, tile.row_stride, MapRows::Form::kGapped,
              tile.column_stride};
    }
    // The end of a gapped row is staged if it is too short for the loop.
    if (IsStaged(s) || gapped) {
      // Broadcast elements and rows are staged only once, unless the rows must
      // be flattened.
      if (repeats) extent.columns = 1;
      if (tile.row_stride == 0 && (repeats || !flattens_)) extent.rows = 1;
      const Tile dense =
          Tile::Dense(stages[s].bytes, slot.read_as, extent.columns);
      CopyTile(tile, dense, extent);
      tile = dense;
      if (extent.rows == 1) tile.row_stride = 0;
    }
    return {tile.data, tile.row_stride,
            repeats ? RepeatedForm(iteration_, slot) : MapRows::Form::kDense,
            0};
  }

  // Where the loop writes output `s`: its staging buffer, or the output itself.
  Tile Result(int s, const Offsets& offsets, Extent extent,
              Stage* stages) const {
    return IsStaged(s)
               ? Tile::Dense(stages[s].bytes, iteration_.dtype, extent.columns)
               : plane_.TileOf(s, offsets);
  }

  bool RunTile(const Offsets& offsets, Extent extent, Stage* stages) const {
    // Uninitialized, since clearing the unused slots would measurably slow a
    // small call.
    MapTile tile;
    tile.iteration = &iteration_;
    tile.extent = flattens_ ? Extent{1, extent.Count()} : extent;
    tile.prefetch_bytes = is_cached_ ? kPrefetchBytes : kMapPrefetchBytes;
    tile.streaming =
        streams_ && !IsStaged(kResultSlot) &&
        plane_.TileOf(kResultSlot, offsets).SuitsStreaming(tile.extent);
    tile.in_place = in_place_;
    for (int s = 0; s < iteration_.outputs; ++s) {
      const Tile result = Result(s, offsets, extent, stages);
      tile.slots[s] = {result.data, result.row_stride, MapRows::Form::kDense,
                       0};
    }
    for (int s = iteration_.outputs; s < iteration_.slot_count(); ++s) {
      tile.slots[s] = Input(s, offsets, extent, stages);
    }
    return RunLoop(loops_, tile);
  }

  [[gnu::noinline]] bool RunStaged(const Offsets& offsets,
                                   Extent extent) const {
    const Borrowed<std::array<Stage, kMaxSlots>> stages;
    const bool ok = RunTile(offsets, extent, stages->data());
    for (int s = 0; s < iteration_.outputs; ++s) {
      if (!IsStaged(s)) continue;
      CopyTile(Result(s, offsets, extent, stages->data()),
               plane_.TileOf(s, offsets), extent, streams_);
    }
    return ok;
  }

  const MapLoops& loops_;
  const bool tuned_;
  const Iteration& iteration_;
  Plane plane_;
  const bool in_place_;
  const bool streams_;
  // The interpreter's prefetches come in bursts, which only memory makes up
  // for.
  const bool is_cached_ =
      plane_.IsSmall() ||
      (!tuned_ && iteration_.loop.Count() <
                      kInterpretedCachedBytes / BytesPerElement(iteration_));
  bool flattens_ = false;
  // A bit for each slot.
  uint32_t staged_ = 0;
  uint32_t gapped_ = 0;
};

// Makes the whole iteration a tile, if it is one short run that needs no
// staging. Planning tiles would take a tenth of such a call.
bool FitInOneTile(const MapLoops& loops, const Iteration& iteration,
                  MapTile& tile) {
  const NestAxis& run = iteration.loop.axes[0];
  const int64_t element = SizeOf(iteration.dtype);
  if (iteration.loop.rank != 1 ||
      run.size > kTaskBytes / (iteration.slot_count() * element +
                               ArithmeticBytes(loops, iteration.dtype))) {
    return false;
  }
  for (int s = 0; s < iteration.slot_count(); ++s) {
    const Slot& slot = iteration.slots[s];
    if (slot.role == Slot::Role::kImmediate) {
      tile.slots[s] = ImmediateRows(iteration, slot);
    } else if (slot.dtype == iteration.dtype && run.stride[s] == element) {
      tile.slots[s] = {slot.data, 0, MapRows::Form::kDense, 0};
    } else {
      return false;
    }
  }
  tile.iteration = &iteration;
  tile.extent = {1, run.size};
  tile.prefetch_bytes = kPrefetchBytes;
  tile.streaming = false;
  tile.in_place = IsInPlace(iteration);
  return true;
}

// Only ints have divisors that fail, and only floats are probabilities.
absl::Status StatusOf(const Iteration& iteration, bool ok) {
  if (ok) return absl::OkStatus();
  return IsFloating(iteration.dtype)
             ? absl::OutOfRangeError("a probability is not between 0 and 1")
             : ZeroDivisionError();
}

[[gnu::noinline]] absl::Status MapInTiles(const MapLoops& loops,
                                          const Stream& stream,
                                          const Iteration& iteration) {
  if (loops.looks_up && SuitsLookup(iteration)) {
    return MapByLookup(loops, stream, iteration);
  }
  return StatusOf(iteration,
                  HasOnlyShortAxes(iteration.loop)
                      ? MapInBlocks(loops, stream.executor(), iteration)
                      : Mapper(loops, iteration).Run(stream.executor()));
}

absl::Status Map(const Compiled& compiled, const Stream& stream,
                 const Iteration& iteration) {
  const auto& loops = static_cast<const MapLoops&>(compiled);
  MapTile tile;
  return FitInOneTile(loops, iteration, tile)
             ? StatusOf(iteration, RunLoop(loops, tile))
             : MapInTiles(loops, stream, iteration);
}

}  // namespace

const Engine kMapEngine = {Map};

}  // namespace gemops::cpu
