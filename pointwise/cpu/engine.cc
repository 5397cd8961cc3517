// Feeds a kernel's loop with tiles, staging those that it cannot use in place.

#include "gemops/pointwise/cpu/engine.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "gemops/device/cause.h"
#include "gemops/ops/cpu/tiler.h"
#include "gemops/ops/cpu/tuning.h"
#include "gemops/ops/cpu/workspace.h"
#include "gemops/ops/launch.h"

namespace gemops::cpu {
namespace {

// Shorter rows would spend their time in partial vectors, so a tile of them is
// gathered and computed as one long row.
constexpr int64_t kShortRow = 32;
// Whole vectors on any target.
constexpr int64_t kRowMultiple = 64;
// Up to here a partial vector in every row costs more than gathering does.
constexpr int64_t kRaggedRow = 128;

class Mapper {
 public:
  Mapper(MapLoop loop, const Plan& plan)
      : loop_(loop), plan_(plan), plane_(plan), streams_(plane_.Streams()) {
    const auto [rows, columns] = plane_.extent();
    const bool ragged = columns * SizeOf(plan.dtype) % kRowMultiple != 0;
    const bool whole_rows = !plane_.transposed() || columns <= kTransposedSide;
    const bool has_partial_vectors =
        ragged &&
        (IsInPlace(plan) || columns * SizeOf(plan.dtype) < kRowMultiple);
    flattens_ = rows > 1 && whole_rows &&
                columns < (has_partial_vectors ? kRaggedRow : kShortRow);
    const bool gathers = SizeOf(plan.dtype) >= kMinGappedElementBytes &&
                         !plane_.transposed() && !IsInPlace(plan);
    for (int s = 0; s < kSlots; ++s) {
      if (plan.slots[s].data == nullptr) continue;
      const Tile tile = plane_.TileOf(s);
      const bool readable =
          s != kOutSlot && (tile.column_stride == 0 || gathers);
      const bool usable = flattens_
                              ? tile.IsDense(plane_.extent())
                              : tile.HasDenseRows() || readable || columns == 1;
      staged_[s] = !usable || tile.dtype != plan.dtype;
    }
  }

  bool Run(Executor& executor) const {
    int64_t capacity = kTaskBytes / BytesPerElement(plan_);
    if (staged_[0] || staged_[1] || staged_[2]) {
      capacity = (plane_.transposed() ? kStageBytes : kLinearStageBytes) /
                 SizeOf(plan_.dtype);
    }
    std::atomic<bool> ok = true;
    plane_.ForEachTile(executor, capacity,
                       [&](const SlotBytes& offsets, Extent extent) {
                         if (!RunTile(offsets, extent)) ok = false;
                       });
    return ok;
  }

 private:
  MapRows Input(int s, const SlotBytes& offsets, Extent extent,
                std::byte* stage) const {
    const Slot& slot = plan_.slots[s];
    if (slot.role == Slot::Role::kUnused) return {};
    const MapRows::Form repeated = slot.read_as == plan_.dtype
                                       ? MapRows::Form::kRepeated
                                       : MapRows::Form::kRepeatedWide;
    if (slot.role == Slot::Role::kImmediate) {
      return {const_cast<std::byte*>(slot.immediate.bytes), 0, repeated};
    }
    Tile tile = plane_.TileOf(s, offsets);
    const bool repeats =
        tile.column_stride == 0 && (!flattens_ || tile.row_stride == 0);
    const bool gapped = !staged_[s] && !repeats && !tile.HasDenseRows();
    if (gapped && extent.columns >= kMinGappedRow) {
      return {tile.data, tile.row_stride, MapRows::Form::kGapped,
              tile.column_stride};
    }
    // The end of a gapped row is staged if it is too short for the loop.
    if (staged_[s] || gapped) {
      // What repeats is staged only once, unless the rows must be flattened.
      if (repeats) extent.columns = 1;
      if (tile.row_stride == 0 && (repeats || !flattens_)) extent.rows = 1;
      const Tile dense = Tile::Dense(stage, slot.read_as, extent.columns);
      CopyTile(tile, dense, extent);
      tile = dense;
      if (extent.rows == 1) tile.row_stride = 0;
    }
    return {tile.data, tile.row_stride,
            repeats ? repeated : MapRows::Form::kDense};
  }

  bool RunTile(const SlotBytes& offsets, Extent extent) const {
    const Borrowed<std::array<Stage, kSlots>> stages;
    const Tile out = plane_.TileOf(kOutSlot, offsets);
    const Tile result = staged_[kOutSlot]
                            ? Tile::Dense((*stages)[kOutSlot].bytes,
                                          plan_.dtype, extent.columns)
                            : out;
    const Extent computed =
        flattens_ ? Extent{1, extent.rows * extent.columns} : extent;
    const bool ok = loop_({
        .out = {result.data, result.row_stride, MapRows::Form::kDense},
        .inputs = {Input(kFirstSlot, offsets, extent,
                         (*stages)[kFirstSlot].bytes),
                   Input(kSecondSlot, offsets, extent,
                         (*stages)[kSecondSlot].bytes)},
        .parameter = &plan_.parameter.immediate,
        .extent = computed,
        .prefetch_bytes = kMapPrefetchBytes,
        .streaming =
            streams_ && !staged_[kOutSlot] && out.SuitsStreaming(computed),
        .in_place = IsInPlace(plan_),
    });
    if (staged_[kOutSlot]) CopyTile(result, out, extent, streams_);
    return ok;
  }

  const MapLoop loop_;
  const Plan& plan_;
  const Plane plane_;
  const bool streams_;
  bool flattens_ = false;
  bool staged_[kSlots] = {};
};

// Whether the plan is one short, dense row of one dtype, which needs no tiling.
bool IsOneRow(const Plan& plan) {
  const Axis& row = plan.loop.axes[0];
  const int64_t element = SizeOf(plan.dtype);
  if (plan.loop.rank != 1 || row.size * element > kTaskBytes / kSlots) {
    return false;
  }
  for (int s = 0; s < kSlots; ++s) {
    if (plan.slots[s].role == Slot::Role::kUnused) continue;
    if (plan.slots[s].dtype != plan.dtype || row.stride[s] != element) {
      return false;
    }
  }
  return true;
}

bool MapOneRow(MapLoop loop, const Plan& plan) {
  const auto row = [&](int s) {
    return MapRows{plan.slots[s].data, 0, MapRows::Form::kDense};
  };
  return loop({.out = row(kOutSlot),
               .inputs = {row(kFirstSlot), row(kSecondSlot)},
               .parameter = &plan.parameter.immediate,
               .extent = {1, plan.loop.axes[0].size},
               .prefetch_bytes = kPrefetchBytes,
               .streaming = false,
               .in_place = IsInPlace(plan)});
}

absl::Status Map(const Compiled& loops, const Stream& stream,
                 const Plan& plan) {
  const MapLoop loop = static_cast<const MapLoops&>(loops)
                           .by_dtype[static_cast<int>(plan.dtype)];
  const bool ok = IsOneRow(plan) ? MapOneRow(loop, plan)
                                 : Mapper(loop, plan).Run(stream.executor());
  return ok ? absl::OkStatus() : ZeroDivisionError();
}

}  // namespace

const Engine kMapEngine = {Map};

}  // namespace gemops::cpu
