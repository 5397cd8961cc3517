#include "gemops/engines/matvec/engine.h"

#include "gemops/ops/launch.h"

namespace gemops::matvec {

absl::Status RunOnAccelerator(const Stream& stream, const Work&) {
  return SkipLaunch(stream);
}

}  // namespace gemops::matvec
