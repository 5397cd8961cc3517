#ifndef GEMOPS_SHAPE_CPU_RAMP_H_
#define GEMOPS_SHAPE_CPU_RAMP_H_

#include <cstdint>

#include "gemops/ops/iteration.h"

namespace gemops::shape {

// Writes elements [begin, end) of arange's iteration; see patterns.h.
void FillRamp(const Iteration& ramp, int64_t begin, int64_t end);

}  // namespace gemops::shape

#endif  // GEMOPS_SHAPE_CPU_RAMP_H_
