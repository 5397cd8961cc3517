// The entry points of the bag engine.

#ifndef GEMOPS_ENGINES_BAG_ENGINE_H_
#define GEMOPS_ENGINES_BAG_ENGINE_H_

#include "absl/status/status.h"
#include "gemops/device/stream.h"
#include "gemops/engines/bag/work.h"

namespace gemops::bag {

// cpu/ defines RunOnCpu. cuda/ defines RunOnAccelerator; without CUDA, none/
// defines it as SkipLaunch().
//
// For an index or an end out of range, the CPU returns kOutOfRange without a
// message. A GPU reports it through its stream.
absl::Status RunOnCpu(const Stream& stream, const Work& work);
absl::Status RunOnAccelerator(const Stream& stream, const Work& work);

// Runs the work on the stream's device.
inline absl::Status Run(const Stream& stream, const Work& work) {
  return stream.device().is_cpu() ? RunOnCpu(stream, work)
                                  : RunOnAccelerator(stream, work);
}

}  // namespace gemops::bag

#endif  // GEMOPS_ENGINES_BAG_ENGINE_H_
