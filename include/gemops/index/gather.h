// Ops that read the elements that indices name.
//
// Indices are int32 or int64. One out of range is kOutOfRange on the CPU, where
// `out` may then be partly written. A GPU gives 0 in its place, and the
// stream's next op or Synchronize() fails. An `out` has the input's dtype, and
// overlaps no argument. Elements move bit for bit, 8-bit floats too.

#ifndef GEMOPS_INDEX_GATHER_H_
#define GEMOPS_INDEX_GATHER_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gemops/device/stream.h"
#include "gemops/ops/output.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

// A row of the matrix `weight` for each of `indices`, which has any sizes.
absl::StatusOr<Tensor> Embedding(const Stream& stream, const View& weight,
                                 const View& indices);
absl::Status EmbeddingInto(const Stream& stream, const View& weight,
                           const View& indices, const Output& out);

// The slices of `input` along `dim` that the vector `index` lists.
absl::StatusOr<Tensor> IndexSelect(const Stream& stream, const View& input,
                                   int64_t dim, const View& index);
absl::Status IndexSelectInto(const Stream& stream, const View& input,
                             int64_t dim, const View& index, const Output& out);

// For each element of `index`, the one of `input` at the same place, but at
// that position along `dim`. `index` has the input's rank, and is no larger
// along any other dim.
absl::StatusOr<Tensor> Gather(const Stream& stream, const View& input,
                              int64_t dim, const View& index);
absl::Status GatherInto(const Stream& stream, const View& input, int64_t dim,
                        const View& index, const Output& out);

// NumPy's `input[i, :, j]`: up to seven `indices`, which broadcast together,
// for the ascending `dims`, or else for the first dims. A negative index counts
// from the end. Their sizes take the place of those dims if these are adjacent,
// and otherwise come first.
absl::StatusOr<Tensor> Index(const Stream& stream, const View& input,
                             absl::Span<const View> indices, DimSpan dims = {});
absl::Status IndexInto(const Stream& stream, const View& input,
                       absl::Span<const View> indices, DimSpan dims,
                       const Output& out);

}  // namespace gemops

#endif  // GEMOPS_INDEX_GATHER_H_
