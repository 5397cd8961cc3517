#include "gemops/optimize/work.h"

namespace gemops::optimize {

const CompiledOf<AdamWork>* AdamOnAccelerator(int) { return nullptr; }
const CompiledOf<UnscaleWork>* UnscaleOnAccelerator(int) { return nullptr; }

}  // namespace gemops::optimize
