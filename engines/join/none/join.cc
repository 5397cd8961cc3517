#include "gemops/engines/join/join.h"

namespace gemops::shape {

const CompiledOf<Join>* JoinOnAccelerator(int) { return nullptr; }

}  // namespace gemops::shape
