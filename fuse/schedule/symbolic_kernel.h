// A kernel as the scheduler makes it, for every call of a plan.

#ifndef GEMOPS_FUSE_SCHEDULE_SYMBOLIC_KERNEL_H_
#define GEMOPS_FUSE_SCHEDULE_SYMBOLIC_KERNEL_H_

#include "gemops/fuse/graph/symbolic.h"
#include "gemops/fuse/kernel/kernel.h"

namespace gemops::fuse {

using SymAccess = BasicAccess<SymInt>;
using SymInstruction = BasicInstruction<SymInt>;
using SymKernel = BasicKernel<SymInt>;

// The kernel for one call, simplified.
Kernel Evaluate(const SymKernel& kernel, const Bindings& bindings);

}  // namespace gemops::fuse

#endif  // GEMOPS_FUSE_SCHEDULE_SYMBOLIC_KERNEL_H_
