#include "gemops/shape/patterns.h"

namespace gemops::shape {

const Compiled* PatternOnAccelerator(int) { return nullptr; }

}  // namespace gemops::shape
