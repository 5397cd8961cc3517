// Vector loops over one tile of a mask.

#ifndef GEMOPS_ENGINES_COUNT_CPU_FLAGS_H_
#define GEMOPS_ENGINES_COUNT_CPU_FLAGS_H_

#include <cstdint>

#include "gemops/engines/count/work.h"

namespace gemops::count {

// With room for a vector that is stored past the last.
using Positions = int32_t[kTile + 16];

int64_t CountFlags(const Mask& tile);

// Lists the true elements in order, and returns how many there are.
int64_t ListFlags(const Mask& tile, int32_t* positions);

}  // namespace gemops::count

#endif  // GEMOPS_ENGINES_COUNT_CPU_FLAGS_H_
