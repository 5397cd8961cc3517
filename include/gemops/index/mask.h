// Selection by a mask. Elements are taken in row-major order, whatever their
// layout. An `out` overlaps no argument, except where that is said.
//
// The sizes of Nonzero's and MaskedSelect's results depend on the data. So on
// an accelerator these two wait for the stream, and cannot be captured in a
// graph. Their `out` is best a provider, which is told the sizes.

#ifndef GEMOPS_INDEX_MASK_H_
#define GEMOPS_INDEX_MASK_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/stream.h"
#include "gemops/ops/output.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

// The coordinates of each element that is not zero, as a row of int64. A new
// result is column-major, so that each dim's indices are contiguous.
absl::StatusOr<Tensor> Nonzero(const Stream& stream, const View& input);
absl::Status NonzeroInto(const Stream& stream, const View& input,
                         const Output& out);

// A vector of the elements where the bool `mask` is true. The two broadcast.
absl::StatusOr<Tensor> MaskedSelect(const Stream& stream, const View& input,
                                    const View& mask);
absl::Status MaskedSelectInto(const Stream& stream, const View& input,
                              const View& mask, const Output& out);

// `input`, with the first elements of `source` where the bool `mask` is true.
// `input` and `mask` broadcast, and `source` has the input's dtype and any
// sizes. If it has too few elements, that is reported as a bad index is. A new
// result is row-major, and `out` may be `input` itself.
absl::StatusOr<Tensor> MaskedScatter(const Stream& stream, const View& input,
                                     const View& mask, const View& source);
absl::Status MaskedScatterInto(const Stream& stream, const View& input,
                               const View& mask, const View& source,
                               const Output& out);

}  // namespace gemops

#endif  // GEMOPS_INDEX_MASK_H_
