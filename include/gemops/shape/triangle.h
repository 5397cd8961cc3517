#ifndef GEMOPS_SHAPE_TRIANGLE_H_
#define GEMOPS_SHAPE_TRIANGLE_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/stream.h"
#include "gemops/ops/output.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

// The matrices in the last two dims of `input`, with zeros above or below a
// diagonal: the main one, or that `diagonal` columns to its right. A new result
// is row-major, and `out` may be `input` itself.
absl::StatusOr<Tensor> Tril(const Stream& stream, const View& input,
                            int64_t diagonal = 0);
absl::Status TrilInto(const Stream& stream, const View& input, int64_t diagonal,
                      const Output& out);
absl::StatusOr<Tensor> Triu(const Stream& stream, const View& input,
                            int64_t diagonal = 0);
absl::Status TriuInto(const Stream& stream, const View& input, int64_t diagonal,
                      const Output& out);

}  // namespace gemops

#endif  // GEMOPS_SHAPE_TRIANGLE_H_
