// From a selection to the loop that an engine runs.

#ifndef GEMOPS_INDEX_LOCATE_H_
#define GEMOPS_INDEX_LOCATE_H_

#include "absl/status/status.h"
#include "gemops/device/stream.h"
#include "gemops/engines/gather/work.h"
#include "gemops/index/selection.h"
#include "gemops/ops/tensor.h"

namespace gemops::index {

// Refuses what is out of range whatever its value, or, given `reads`, by its
// value, which must then be on the CPU.
absl::Status CheckRange(const Stream& stream, const View& table,
                        const Selection& selection, bool reads);

// The error for the first index out of range, of one that is on the CPU.
absl::Status CheckRange(const Stream& stream, const View& index, Bounds bounds);

// Refuses an `out` that shares memory with an index.
absl::Status CheckApart(const View& out, const Selection& selection);

// Fills `work` for a selection that has elements, with `order` from the
// innermost dim. `dense` may be null. With several indices this runs a kernel,
// whose result `joined` keeps.
absl::Status Locate(const Stream& stream, const View& table,
                    const Selection& selection, const View* dense,
                    DimSpan order, Tensor& joined, GatherWork& work);

}  // namespace gemops::index

#endif  // GEMOPS_INDEX_LOCATE_H_
