// The entry points of the count engine.

#ifndef GEMOPS_ENGINES_COUNT_ENGINE_H_
#define GEMOPS_ENGINES_COUNT_ENGINE_H_

#include <variant>

#include "absl/status/status.h"
#include "gemops/device/stream.h"
#include "gemops/engines/count/work.h"

namespace gemops::count {

using Work =
    std::variant<TileCounts, Compaction, Expansion, Greatest, Histogram>;

// cpu/ defines RunOnCpu. cuda/ defines RunOnAccelerator; without CUDA, none/
// defines it as SkipLaunch().
//
// For work that is out of range, the CPU writes nothing and returns kOutOfRange
// without a message. A GPU reports it as a bad index.
absl::Status RunOnCpu(const Stream& stream, const Work& work);
absl::Status RunOnAccelerator(const Stream& stream, const Work& work);

// Runs the work on the stream's device.
inline absl::Status Run(const Stream& stream, const Work& work) {
  return stream.device().is_cpu() ? RunOnCpu(stream, work)
                                  : RunOnAccelerator(stream, work);
}

}  // namespace gemops::count

#endif  // GEMOPS_ENGINES_COUNT_ENGINE_H_
