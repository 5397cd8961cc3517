#ifndef GEMOPS_ENGINES_SCAN_ENGINE_H_
#define GEMOPS_ENGINES_SCAN_ENGINE_H_

#include "absl/status/status.h"
#include "gemops/device/stream.h"
#include "gemops/engines/scan/work.h"

namespace gemops::scan {

// Each back end's directory defines its own. The last two are only for a build
// that has accelerator code of ours.
absl::Status RunOnCpu(const Stream& stream, const Scan& scan);
absl::Status RunOnCpu(const Stream& stream, const Selection& selection);
bool AcceleratorHasKernels();
absl::Status RunOnAccelerator(const Stream& stream, const Scan& scan);
absl::Status RunOnAccelerator(const Stream& stream, const Selection& selection);

template <class Work>
absl::Status Run(const Stream& stream, const Work& work) {
  return stream.device().is_cpu() ? RunOnCpu(stream, work)
                                  : RunOnAccelerator(stream, work);
}

}  // namespace gemops::scan

#endif  // GEMOPS_ENGINES_SCAN_ENGINE_H_
