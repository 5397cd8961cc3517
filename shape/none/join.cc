#include "gemops/shape/join.h"

namespace gemops::shape {

absl::Status JoinOnAccelerator(const Stream& stream, const Join& join) {
  return JoinByCopies(stream, join);
}

}  // namespace gemops::shape
