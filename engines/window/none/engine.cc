#include "gemops/engines/window/engine.h"

#include "gemops/ops/launch.h"

namespace gemops::window {

absl::Status RunOnAccelerator(const Stream& stream, const Work&) {
  return SkipLaunch(stream);
}

}  // namespace gemops::window
