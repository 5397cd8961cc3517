#include "gemops/ops/cpu/copy.h"

#include <cstdint>

#include "gemops/ops/cpu/tile.h"
#include "gemops/ops/cpu/tiler.h"
#include "gemops/ops/cpu/tuning.h"

namespace gemops::cpu {

void Copy(Executor& executor, const Iteration& iteration) {
  const Plane plane(iteration);
  const bool streams = plane.Streams();
  const int64_t capacity = (plane.transposed() ? 2 * kStageBytes : kTaskBytes) /
                           BytesPerElement(iteration);
  Immediate immediate = iteration.slots[kSourceSlot].immediate;
  plane.ForEachTile(
      executor, capacity, [&](const Offsets& offsets, Extent extent) {
        Tile from = plane.TileOf(kSourceSlot, offsets);
        if (from.data == nullptr) from.data = immediate.bytes;
        CopyTile(from, plane.TileOf(kResultSlot, offsets), extent, streams);
      });
}

}  // namespace gemops::cpu
