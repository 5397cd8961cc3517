// The entry points of the select engine.

#ifndef GEMOPS_ENGINES_SELECT_ENGINE_H_
#define GEMOPS_ENGINES_SELECT_ENGINE_H_

#include "absl/status/status.h"
#include "gemops/device/stream.h"
#include "gemops/engines/select/work.h"

namespace gemops::select {

// cpu/ defines RunOnCpu. cuda/ defines RunOnAccelerator; without CUDA, none/
// defines it as SkipLaunch().
absl::Status RunOnCpu(const Stream& stream, const TopKWork& work);
absl::Status RunOnAccelerator(const Stream& stream, const TopKWork& work);

// Runs the work on the stream's device.
inline absl::Status Run(const Stream& stream, const TopKWork& work) {
  return stream.device().is_cpu() ? RunOnCpu(stream, work)
                                  : RunOnAccelerator(stream, work);
}

}  // namespace gemops::select

#endif  // GEMOPS_ENGINES_SELECT_ENGINE_H_
