// The entry points of the window engine.

#ifndef GEMOPS_ENGINES_WINDOW_ENGINE_H_
#define GEMOPS_ENGINES_WINDOW_ENGINE_H_

#include "absl/status/status.h"
#include "gemops/device/stream.h"
#include "gemops/engines/window/work.h"

namespace gemops::window {

// cpu/ defines RunOnCpu. cuda/ defines RunOnAccelerator; without CUDA, none/
// defines it as SkipLaunch().
absl::Status RunOnCpu(const Stream& stream, const Work& work);
absl::Status RunOnAccelerator(const Stream& stream, const Work& work);

// Runs the work on the stream's device.
inline absl::Status Run(const Stream& stream, const Work& work) {
  return stream.device().is_cpu() ? RunOnCpu(stream, work)
                                  : RunOnAccelerator(stream, work);
}

}  // namespace gemops::window

#endif  // GEMOPS_ENGINES_WINDOW_ENGINE_H_
