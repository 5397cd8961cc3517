#include "gemops/fuse/engine.h"

#include "gemops/fuse/fused.h"

namespace gemops::fuse {

bool AcceleratorHasFusedKernels() { return false; }

Runner AcceleratorRunner(const Program& program, const Stream&) {
  return StepwiseRunner(program);
}

KernelCounts WaitForKernels() { return {}; }

}  // namespace gemops::fuse
