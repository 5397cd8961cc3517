#ifndef GEMOPS_OPS_MAP_COPY_H_
#define GEMOPS_OPS_MAP_COPY_H_

#include "absl/status/status.h"
#include "gemops/device/stream.h"
#include "gemops/ops/iteration.h"

namespace gemops {

// Runs an iteration from IterateCopy() on the stream's device. Between equal
// dtypes it moves bits, so that even a NaN's payload is kept.
absl::Status LaunchCopy(const Stream& stream, Iteration& copy);

}  // namespace gemops

#endif  // GEMOPS_OPS_MAP_COPY_H_
