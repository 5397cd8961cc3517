// What runs a group's program.

#ifndef GEMOPS_FUSE_ENGINE_H_
#define GEMOPS_FUSE_ENGINE_H_

#include <cstddef>
#include <functional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "gemops/device/stream.h"
#include "gemops/fuse/program.h"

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

// Folds dense float32 elements, in the order of the program's axes.
using FoldLauncher = absl::FunctionRef<absl::Status(
    Merge merge, const std::byte* elements, std::byte* totals)>;

// Runs a program by the ops' own kernels, one instruction at a time over all
// its elements. `fold` is for a program that has folds.
absl::Status RunStepwise(const Program& program, const Stream& stream,
                         Buffers buffers, const FoldLauncher* fold = nullptr);

inline Runner StepwiseRunner(const Program& program) {
  return [&program](const Stream& stream, Buffers buffers) {
    return RunStepwise(program, stream, buffers);
  };
}

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_ENGINE_H_
