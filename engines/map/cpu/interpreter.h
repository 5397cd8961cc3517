// The cold path: one loop, compiled once, that serves every op's step.

#ifndef GEMOPS_ENGINES_MAP_CPU_INTERPRETER_H_
#define GEMOPS_ENGINES_MAP_CPU_INTERPRETER_H_

#include <cstdint>

#include "gemops/engines/map/cpu/engine.h"

namespace gemops::cpu {

// A MapLoop for any op. No slot of the tile may be Form::kGapped.
bool InterpretTile(const MapTile& tile);

// Computes elements [begin, end) of one row without touching any other. Tuned
// loops leave the ends of their rows to this.
bool InterpretRow(const MapTile& tile, int64_t row, int64_t begin, int64_t end);

}  // namespace gemops::cpu

#endif  // GEMOPS_ENGINES_MAP_CPU_INTERPRETER_H_
