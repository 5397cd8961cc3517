#include "gemops/engines/window/engine.h"

#include "gemops/engines/window/cpu/kernels.h"

namespace gemops::window {

absl::Status RunOnCpu(const Stream& stream, const Work& work) {
  (work.combination() == Combination::kCopy ? CopyPixels : CombinePixels)(
      stream.executor(), work);
  return absl::OkStatus();
}

}  // namespace gemops::window
