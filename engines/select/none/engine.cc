#include "gemops/engines/select/engine.h"

#include "gemops/ops/launch.h"

namespace gemops::select {

absl::Status RunOnAccelerator(const Stream& stream, const TopKWork&) {
  return SkipLaunch(stream);
}

}  // namespace gemops::select
