#include "gemops/engines/scan/engine.h"

#include "gemops/ops/launch.h"

namespace gemops::scan {

absl::Status RunOnAccelerator(const Stream& stream, const Scan&) {
  return SkipLaunch(stream);
}

}  // namespace gemops::scan
