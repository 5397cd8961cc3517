#ifndef GEMOPS_OPS_CPU_INTERLEAVE_H_
#define GEMOPS_OPS_CPU_INTERLEAVE_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "gemops/ops/cpu/tile.h"

namespace gemops::cpu {

// The starts of two or three dense runs.
using WovenRows = std::array<std::byte*, 3>;

// Makes `ways` runs the columns of a dense `to`. Fills the whole vectors among
// its first `rows` rows, and returns how many rows that is.
int64_t Interleave(WovenRows columns, int ways, const Tile& to, int64_t rows);

}  // namespace gemops::cpu

#endif  // GEMOPS_OPS_CPU_INTERLEAVE_H_
