#include "gemops/engines/select/engine.h"

#include "gemops/ops/launch.h"

namespace gemops::select {

absl::Status RunOnAccelerator(const Stream&, const TopKWork&) {
  return NoKernelError("sort");
}

}  // namespace gemops::select
