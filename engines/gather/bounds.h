// The range check of an index. Free of Abseil, for nvcc and NVRTC.

#ifndef GEMOPS_ENGINES_GATHER_BOUNDS_H_
#define GEMOPS_ENGINES_GATHER_BOUNDS_H_

#include <cstdint>

#include "gemops/device/lanes.h"

namespace gemops::index {

// The dim of the table that an index selects along.
struct Bounds {
  // Returns the position that `index` selects, or -1 if it is out of range.
  GEMOPS_LANES int64_t PositionOf(int64_t index) const {
    if (wraps && index < 0) index += size;
    return static_cast<uint64_t>(index) < static_cast<uint64_t>(size) ? index
                                                                      : -1;
  }

  int64_t size = 0;
  int64_t stride = 0;  // In bytes.
  bool wraps = false;
};

}  // namespace gemops::index

#endif  // GEMOPS_ENGINES_GATHER_BOUNDS_H_
