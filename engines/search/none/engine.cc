#include "gemops/engines/search/engine.h"

#include "gemops/ops/launch.h"

namespace gemops::search {

absl::Status RunOnAccelerator(const Stream& stream, const Work&) {
  return SkipLaunch(stream);
}

}  // namespace gemops::search
