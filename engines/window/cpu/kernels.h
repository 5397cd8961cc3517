// The two halves of the window engine's CPU back end.

#ifndef GEMOPS_ENGINES_WINDOW_CPU_KERNELS_H_
#define GEMOPS_ENGINES_WINDOW_CPU_KERNELS_H_

#include "gemops/device/executor.h"
#include "gemops/engines/window/work.h"

namespace gemops::window {

// Runs work whose combination is kCopy.
void CopyPixels(Executor& executor, const Work& work);

// Runs any other.
void CombinePixels(Executor& executor, const Work& work);

}  // namespace gemops::window

#endif  // GEMOPS_ENGINES_WINDOW_CPU_KERNELS_H_
