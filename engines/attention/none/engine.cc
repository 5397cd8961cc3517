#include "gemops/engines/attention/engine.h"

#include "gemops/ops/launch.h"

namespace gemops::attention {

absl::Status RunOnAccelerator(const Stream& stream, const Work&) {
  return SkipLaunch(stream);
}

}  // namespace gemops::attention
