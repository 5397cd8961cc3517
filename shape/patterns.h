// The kernels whose result depends on an element's position.

#ifndef GEMOPS_SHAPE_PATTERNS_H_
#define GEMOPS_SHAPE_PATTERNS_H_

#include "gemops/ops/iteration.h"
#include "gemops/ops/kernel.h"

namespace gemops::shape {

// Each back end's directory defines one of these.
const Compiled* PatternOnCpu(int row);
const Compiled* PatternOnAccelerator(int row);

// The most parameters that either kernel takes.
inline constexpr int kPatternParameters = 2;

// Fills its one axis with parameters[0] + i * parameters[1], computed in the
// iteration's dtype: int64 or float64.
inline constexpr OpKernel kRamp = {"arange", PatternOnCpu, PatternOnAccelerator,
                                   0};

// Copies the elements whose level is not negative, and writes zeros in place of
// the others. The first's level is the int64 parameters[0], and kLevelSlot has
// its strides: -1, 0 or 1 along the innermost axis.
inline constexpr OpKernel kBand = {"triangle", PatternOnCpu,
                                   PatternOnAccelerator, 1};
inline constexpr int kLevelSlot = 2;

}  // namespace gemops::shape

#endif  // GEMOPS_SHAPE_PATTERNS_H_
