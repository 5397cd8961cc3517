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

// LaunchCopy copies `source`, which broadcasts to `out`. LaunchFill fills `out`
// with the one element of `value`, which is on the CPU and not of a
// storage-only dtype. The caller must have checked the views. If `batch` is
// given, the work is added to it instead of being launched.
absl::Status LaunchCopy(const Stream& stream, const View& source,
                        const MutableView& out, Batch* batch = nullptr);
absl::Status LaunchFill(const Stream& stream, const View& value,
                        const MutableView& out, Batch* batch = nullptr);

// The step that converts between two dtypes, of which one or both are 8-bit
// floats. It reads and writes an 8-bit float as the uint8 with the same bits.
Arithmetic Float8Conversion(DType from, DType to);

}  // namespace gemops

#endif  // GEMOPS_ENGINES_MAP_COPY_H_
