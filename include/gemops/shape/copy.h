#ifndef GEMOPS_SHAPE_COPY_H_
#define GEMOPS_SHAPE_COPY_H_

#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/stream.h"
#include "gemops/ops/output.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

// Copies `source`, converted to `dtype` if there is one, into a new row-major
// tensor; or into `out`, as `out.copy_(source)`.
//
// Unlike other outputs, `out` may have any dtype, and any sizes that `source`
// broadcasts to. It may be `source` itself, but must not overlap it otherwise.
// A float that becomes an int is truncated; it saturates at 32 bits (64 for
// int64), NaN giving 0, and wraps from there. Between equal dtypes, bits are
// copied unchanged. To copy between devices, see ops/transfer.h.
absl::StatusOr<Tensor> Copy(const Stream& stream, const View& source,
                            std::optional<DType> dtype = std::nullopt);
absl::Status CopyInto(const Stream& stream, const View& source,
                      const Output& out);

}  // namespace gemops

#endif  // GEMOPS_SHAPE_COPY_H_
