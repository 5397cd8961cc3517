#ifndef GEMOPS_SHAPE_COPIER_H_
#define GEMOPS_SHAPE_COPIER_H_

#include "absl/status/status.h"
#include "gemops/device/plan.h"
#include "gemops/device/stream.h"

namespace gemops::shape {

// Runs a plan from PlanCopy() on the stream's device. Between equal dtypes it
// moves bits, so that even a NaN's payload is kept.
absl::Status LaunchCopy(const Stream& stream, Plan& plan);

}  // namespace gemops::shape

#endif  // GEMOPS_SHAPE_COPIER_H_
