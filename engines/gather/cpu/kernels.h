// The members of the CPU's Engine.

#ifndef GEMOPS_ENGINES_GATHER_CPU_KERNELS_H_
#define GEMOPS_ENGINES_GATHER_CPU_KERNELS_H_

#include "gemops/engines/gather/engine.h"

namespace gemops::index {

absl::Status ScatterOnCpu(const Stream& stream, const Update& update);
absl::Status ReduceSegmentsOnCpu(const Stream& stream, const Update& update,
                                 const Segments& segments);

}  // namespace gemops::index

#endif  // GEMOPS_ENGINES_GATHER_CPU_KERNELS_H_
