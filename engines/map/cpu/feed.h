// Runs an op's loop on one tile. Every way of cutting an iteration into tiles
// uses this.

#ifndef GEMOPS_ENGINES_MAP_CPU_FEED_H_
#define GEMOPS_ENGINES_MAP_CPU_FEED_H_

#include <cstddef>

#include "gemops/engines/map/cpu/engine.h"
#include "gemops/engines/map/cpu/interpreter.h"
#include "gemops/ops/promote.h"

namespace gemops::cpu {

// The form of an input of which one element stands for a whole row.
inline MapRows::Form RepeatedForm(const Iteration& iteration,
                                  const Slot& slot) {
  return slot.read_as == iteration.dtype ? MapRows::Form::kRepeated
                                         : MapRows::Form::kRepeatedWide;
}

inline MapRows ImmediateRows(const Iteration& iteration, const Slot& slot) {
  return {const_cast<std::byte*>(slot.immediate.bytes), 0,
          RepeatedForm(iteration, slot), 0};
}

// The time of an element's arithmetic, in bytes; see ParallelForBytes().
inline int64_t ArithmeticBytes(const MapLoops& loops, DType dtype) {
  return int64_t{loops.cost} * SizeOf(TraitsOf(dtype).lane);
}

// The time that it takes to stage an element of one operand, likewise.
inline constexpr int64_t kStagingBytes = 8;

// Sets `tile.step`, and runs the op's tuned loop or else the interpreter.
// Returns false if it met an integer divisor of zero.
inline bool RunLoop(const MapLoops& loops, MapTile& tile) {
  const int dtype = static_cast<int>(tile.iteration->dtype);
  tile.step = loops.steps[dtype];
  return loops.tuned[dtype] ? loops.tuned[dtype](tile) : InterpretTile(tile);
}

}  // namespace gemops::cpu

#endif  // GEMOPS_ENGINES_MAP_CPU_FEED_H_
