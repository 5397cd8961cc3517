#include "gemops/ops/cpu/copy.h"

#include <cstdint>

#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/cpu/tiler.h"
#include "gemops/ops/cpu/tuning.h"

namespace gemops::cpu {

void Copy(Executor& executor, const Plan& plan) {
  const Plane plane(plan);
  const bool streams = plane.Streams();
  const int64_t capacity = (plane.transposed() ? 2 * kStageBytes : kTaskBytes) /
                           BytesPerElement(plan);
  Immediate immediate = plan.slots[kFirstSlot].immediate;
  plane.ForEachTile(
      executor, capacity, [&](const SlotBytes& offsets, Extent extent) {
        Tile from = plane.TileOf(kFirstSlot, offsets);
        if (from.data == nullptr) from.data = immediate.bytes;
        CopyTile(from, plane.TileOf(kOutSlot, offsets), extent, streams);
      });
}

}  // namespace gemops::cpu
