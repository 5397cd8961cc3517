// Runs iterations in which no two axes make a tile large enough to pay for its
// set-up, such as a broadcast over many short dims.

#ifndef GEMOPS_ENGINES_MAP_CPU_BLOCKS_H_
#define GEMOPS_ENGINES_MAP_CPU_BLOCKS_H_

#include "gemops/device/executor.h"
#include "gemops/engines/map/cpu/engine.h"

namespace gemops::cpu {

bool HasOnlyShortAxes(const Nest& loop);

// Runs such an iteration in blocks that span several inner axes, gathering and
// scattering the elements through a table of offsets. Returns false if it met
// an integer divisor of zero.
bool MapInBlocks(const MapLoops& loops, Executor& executor,
                 const Iteration& iteration);

}  // namespace gemops::cpu

#endif  // GEMOPS_ENGINES_MAP_CPU_BLOCKS_H_
