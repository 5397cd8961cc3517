#ifndef GEMOPS_ENGINES_MAP_COPY_H_
#define GEMOPS_ENGINES_MAP_COPY_H_

#include "absl/status/status.h"
#include "gemops/device/stream.h"
#include "gemops/ops/batch.h"
#include "gemops/ops/infer.h"
#include "gemops/ops/iteration.h"

namespace gemops {

// Runs an iteration from IterateCopy() on the stream's device. Between equal
// dtypes it moves bits, so that even a NaN's payload is kept.
absl::Status LaunchCopy(const Stream& stream, Iteration& copy);

// Copies `source`, which broadcasts to `out`; or fills `out` with the one
// element of `value`, which is on the CPU and of a computed dtype. The views
// have been checked. With a batch, the work joins that.
absl::Status LaunchCopy(const Stream& stream, const View& source,
                        const MutableView& out, Batch* batch = nullptr);
absl::Status LaunchFill(const Stream& stream, const View& value,
                        const MutableView& out, Batch* batch = nullptr);

// The step that converts between two dtypes, of which one or both are 8-bit
// floats. It takes and gives those as the uint8 of their bits.
Arithmetic Float8Conversion(DType from, DType to);

}  // namespace gemops

#endif  // GEMOPS_ENGINES_MAP_COPY_H_
