#ifndef GEMOPS_OPS_CPU_COPY_H_
#define GEMOPS_OPS_CPU_COPY_H_

#include "gemops/device/executor.h"
#include "gemops/ops/iteration.h"

namespace gemops::cpu {

// Copies an iteration's first input, or its immediate, into its output,
// converting straight to the output's dtype.
void Copy(Executor& executor, const Iteration& iteration);

}  // namespace gemops::cpu

#endif  // GEMOPS_OPS_CPU_COPY_H_
