#include "gemops/engines/bag/engine.h"

#include "gemops/ops/launch.h"

namespace gemops::bag {

absl::Status RunOnAccelerator(const Stream& stream, const Work&) {
  return SkipLaunch(stream);
}

}  // namespace gemops::bag
