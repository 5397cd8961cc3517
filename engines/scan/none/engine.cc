#include "gemops/engines/scan/engine.h"

#include "gemops/ops/launch.h"

namespace gemops::scan {

bool AcceleratorHasKernels() { return false; }

absl::Status RunOnAccelerator(const Stream&, const Scan&) {
  return NoKernelError("scan");
}

}  // namespace gemops::scan
