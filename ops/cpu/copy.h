#ifndef GEMOPS_OPS_CPU_COPY_H_
#define GEMOPS_OPS_CPU_COPY_H_

#include "gemops/device/executor.h"
#include "gemops/device/plan.h"

namespace gemops::cpu {

// Copies a plan's first input, or its immediate, into its output, converting
// straight to the output's dtype.
void Copy(Executor& executor, const Plan& plan);

}  // namespace gemops::cpu

#endif  // GEMOPS_OPS_CPU_COPY_H_
