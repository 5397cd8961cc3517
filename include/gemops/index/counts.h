// From counts to indices, and from indices to counts.
//
// The sizes of these results depend on the data. So on an accelerator the ops
// wait for the stream, and their `out` is best a provider, which is told the
// sizes. It overlaps no argument.

#ifndef GEMOPS_INDEX_COUNTS_H_
#define GEMOPS_INDEX_COUNTS_H_

#include <cstdint>
#include <optional>

#include "gemops/index/combine.h"

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/stream.h"
#include "gemops/ops/output.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

// Each position `i` of a vector of int32 or int64, `repeats[i]` times over, in
// that dtype. Give the result to IndexSelect to repeat a tensor's slices.
//
// With `output_size`, which must be the sum of the repeats, it does not wait,
// and a wrong size or a negative repeat is reported as a bad index is. Without
// it, a negative repeat fails the call itself.
absl::StatusOr<Tensor> RepeatInterleave(
    const Stream& stream, const View& repeats,
    std::optional<int64_t> output_size = std::nullopt);
absl::Status RepeatInterleaveInto(const Stream& stream, const View& repeats,
                                  std::optional<int64_t> output_size,
                                  const Output& out);

// How often each number occurs in a vector of ints, none of them negative, as
// int64: from 0 up to the greatest, and for at least `minlength` numbers. With
// `weights`, one for each element, it sums those instead: in float32 if they
// are that, and else in float64.
absl::StatusOr<Tensor> Bincount(
    const Stream& stream, const View& input,
    const std::optional<View>& weights = std::nullopt, int64_t minlength = 0,
    Ordering ordering = Ordering::kArithmetic);
absl::Status BincountInto(const Stream& stream, const View& input,
                          const std::optional<View>& weights, int64_t minlength,
                          Ordering ordering, const Output& out);

}  // namespace gemops

#endif  // GEMOPS_INDEX_COUNTS_H_
