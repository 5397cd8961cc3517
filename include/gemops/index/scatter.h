// Ops that write to the elements that indices name, as gather.h reads them.
//
// Each gives a copy of `input` with those changes; an `out` that is `input`
// itself makes them in place. `source` has the input's dtype, and a number must
// fit that. An index out of range is kOutOfRange on the CPU, and nothing is
// written. A GPU skips it, and the stream's next op or Synchronize() fails.
//
// What takes a sort is limited to 2^31 - 1 indices: see Ordering. So are means,
// and sums and products of halves.

#ifndef GEMOPS_INDEX_SCATTER_H_
#define GEMOPS_INDEX_SCATTER_H_

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gemops/device/stream.h"
#include "gemops/index/combine.h"  // IWYU pragma: export
#include "gemops/ops/operand.h"
#include "gemops/ops/output.h"
#include "gemops/ops/scalar.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

// Where Gather() would read each element of a result, these put that element of
// `source`, which is no smaller than `index` along any dim. Without
// `include_self`, an element that an index names starts afresh.
absl::StatusOr<Tensor> ScatterReduce(const Stream& stream, const View& input,
                                     int64_t dim, const View& index,
                                     const Operand& source, Combine combine,
                                     bool include_self = true,
                                     Ordering ordering = Ordering::kArithmetic);
absl::Status ScatterReduceInto(const Stream& stream, const View& input,
                               int64_t dim, const View& index,
                               const Operand& source, Combine combine,
                               bool include_self, Ordering ordering,
                               const Output& out);

// The same with kReplace, and with kSum.
absl::StatusOr<Tensor> Scatter(const Stream& stream, const View& input,
                               int64_t dim, const View& index,
                               const Operand& source,
                               Ordering ordering = Ordering::kArithmetic);
absl::Status ScatterInto(const Stream& stream, const View& input, int64_t dim,
                         const View& index, const Operand& source,
                         Ordering ordering, const Output& out);
absl::StatusOr<Tensor> ScatterAdd(const Stream& stream, const View& input,
                                  int64_t dim, const View& index,
                                  const Operand& source,
                                  Ordering ordering = Ordering::kArithmetic);
absl::Status ScatterAddInto(const Stream& stream, const View& input,
                            int64_t dim, const View& index,
                            const Operand& source, Ordering ordering,
                            const Output& out);

// The slices that IndexSelect() would read gain those of `source` times
// `alpha`, become those of `source`, or are filled with a number or a 0-dim
// tensor. The last two take int64 indices only, and IndexFill's may be
// negative.
absl::StatusOr<Tensor> IndexAdd(const Stream& stream, const View& input,
                                int64_t dim, const View& index,
                                const View& source, const Scalar& alpha = 1,
                                Ordering ordering = Ordering::kArithmetic);
absl::Status IndexAddInto(const Stream& stream, const View& input, int64_t dim,
                          const View& index, const View& source,
                          const Scalar& alpha, Ordering ordering,
                          const Output& out);
absl::StatusOr<Tensor> IndexCopy(const Stream& stream, const View& input,
                                 int64_t dim, const View& index,
                                 const View& source,
                                 Ordering ordering = Ordering::kArithmetic);
absl::Status IndexCopyInto(const Stream& stream, const View& input, int64_t dim,
                           const View& index, const View& source,
                           Ordering ordering, const Output& out);
absl::StatusOr<Tensor> IndexFill(const Stream& stream, const View& input,
                                 int64_t dim, const View& index,
                                 const Operand& value);
absl::Status IndexFillInto(const Stream& stream, const View& input, int64_t dim,
                           const View& index, const Operand& value,
                           const Output& out);

// `input[i, :, j] = source`, or with `accumulate`, each of its elements added.
// `source` broadcasts to what Index() would give.
absl::StatusOr<Tensor> IndexPut(const Stream& stream, const View& input,
                                absl::Span<const View> indices, DimSpan dims,
                                const Operand& source, bool accumulate = false,
                                Ordering ordering = Ordering::kArithmetic);
absl::Status IndexPutInto(const Stream& stream, const View& input,
                          absl::Span<const View> indices, DimSpan dims,
                          const Operand& source, bool accumulate,
                          Ordering ordering, const Output& out);

// The gradient of Embedding's weight, which has `rows` rows: for each, the sum
// of the rows of `grad` that came from it, or with `averages`, their mean. That
// of row `padding` is 0.
absl::StatusOr<Tensor> EmbeddingBackward(
    const Stream& stream, const View& grad, const View& indices, int64_t rows,
    std::optional<int64_t> padding = std::nullopt, bool averages = false);
absl::Status EmbeddingBackwardInto(const Stream& stream, const View& grad,
                                   const View& indices, int64_t rows,
                                   std::optional<int64_t> padding,
                                   bool averages, const Output& out);

}  // namespace gemops

#endif  // GEMOPS_INDEX_SCATTER_H_
