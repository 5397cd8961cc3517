#include "gemops/ops/map/copy.h"

#include "gemops/ops/cpu/copy.h"
#include "gemops/ops/iterate.h"
#include "gemops/ops/launch.h"

namespace gemops {

GEMOPS_KERNEL(Identity, "copy");

// The CPU's staging is a copy already, so it needs no loops.
const Compiled* compiled::IdentityOnCpu(int) {
  static constexpr Engine kEngine = {
      [](const Compiled&, const Stream& stream, const Iteration& copy) {
        cpu::Copy(stream.executor(), copy);
        return absl::OkStatus();
      }};
  static constexpr Compiled kCopy = {&kEngine};
  return &kCopy;
}

absl::Status LaunchCopy(const Stream& stream, Iteration& copy) {
  MoveBitsIfNothingConverts(copy, /*conditions=*/0);
  return Launch(kIdentity, stream, copy);
}

}  // namespace gemops
