#include "gemops/engines/count/engine.h"

#include "gemops/ops/launch.h"

namespace gemops::count {

absl::Status RunOnAccelerator(const Stream& stream, const Work&) {
  return SkipLaunch(stream);
}

}  // namespace gemops::count
