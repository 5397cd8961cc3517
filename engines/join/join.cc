#include "gemops/engines/join/join.h"

#include <cstdint>

#include "gemops/device/status_macros.h"
#include "gemops/engines/map/copy.h"
#include "gemops/ops/iterate.h"

namespace gemops::shape {

absl::Status JoinByCopies(const Stream& stream, const Join& join) {
  const int64_t element = SizeOf(join.dtype);
  for (const Piece& piece : join.pieces) {
    const Dims sizes = {join.rows, piece.end - piece.begin};
    const int64_t own = SizeOf(piece.dtype);
    Iteration copy =
        IterateCopy(View(piece.data, piece.dtype, sizes,
                         {piece.row_stride / own, piece.column_stride / own}),
                    MutableView(join.out + piece.begin * element, join.dtype,
                                sizes, {join.row_stride / element, 1}));
    GEMOPS_RETURN_IF_ERROR(LaunchCopy(stream, copy));
  }
  return absl::OkStatus();
}

}  // namespace gemops::shape
