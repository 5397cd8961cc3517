// Runs an expensive op on many 16-bit floats by looking each up in a table of
// all possible results. The op's own code fills the table, so the results have
// the same bits as on any other path.

#ifndef GEMOPS_ENGINES_MAP_CPU_LOOKUP_H_
#define GEMOPS_ENGINES_MAP_CPU_LOOKUP_H_

#include "absl/status/status.h"
#include "gemops/device/stream.h"
#include "gemops/engines/map/cpu/engine.h"

namespace gemops::cpu {

// For an op with MapRules::looks_up, returns whether the iteration is large
// enough to pay for the table, and has long, dense rows of one 16-bit dtype.
bool SuitsLookup(const Iteration& iteration);

// Fails only if the table cannot be allocated.
absl::Status MapByLookup(const MapLoops& loops, const Stream& stream,
                         const Iteration& iteration);

}  // namespace gemops::cpu

#endif  // GEMOPS_ENGINES_MAP_CPU_LOOKUP_H_
