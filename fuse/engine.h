// What runs a group's program.

#ifndef GEMOPS_FUSE_ENGINE_H_
#define GEMOPS_FUSE_ENGINE_H_

#include <functional>

#include "absl/status/status.h"
#include "gemops/device/stream.h"
#include "gemops/fuse/program.h"
#include "gemops/fuse/stepwise.h"

namespace gemops::fuse {

// It refers to its program. Any thread may call it, with a stream of the device
// that it was made for.
using Runner = std::function<absl::Status(const Stream&, Buffers)>;

Runner CpuRunner(const Program& program);

// These two are chosen by the vendor. Without kernels of ours, no program has a
// fold, and each runs step by step.
bool AcceleratorHasFusedKernels();
Runner AcceleratorRunner(const Program& program, const Stream& stream);

inline bool HasFusedKernels(const Stream& stream) {
  return stream.device().is_cpu() || AcceleratorHasFusedKernels();
}

// For a program without folds.
inline Runner StepwiseRunner(const Program& program) {
  return [steps = Stepwise(program)](const Stream& stream, Buffers buffers) {
    return steps.Run(stream, buffers);
  };
}

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_ENGINE_H_
