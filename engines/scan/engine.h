// The entry points of the scan engine.

#ifndef GEMOPS_ENGINES_SCAN_ENGINE_H_
#define GEMOPS_ENGINES_SCAN_ENGINE_H_

#include "absl/status/status.h"
#include "gemops/device/stream.h"
#include "gemops/engines/scan/work.h"

namespace gemops::scan {

// cpu/ defines RunOnCpu. cuda/ defines RunOnAccelerator; without CUDA, none/
// defines it as SkipLaunch().
absl::Status RunOnCpu(const Stream& stream, const Scan& scan);
absl::Status RunOnAccelerator(const Stream& stream, const Scan& scan);

// Runs the work on the stream's device.
inline absl::Status Run(const Stream& stream, const Scan& scan) {
  return stream.device().is_cpu() ? RunOnCpu(stream, scan)
                                  : RunOnAccelerator(stream, scan);
}

}  // namespace gemops::scan

#endif  // GEMOPS_ENGINES_SCAN_ENGINE_H_
