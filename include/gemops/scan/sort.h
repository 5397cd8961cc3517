// The elements along a dim in order, and their int64 positions.
//
// NaN of either sign is above infinity, and -0 ties with 0. Of tied elements
// the first comes first, in either direction. Values keep their bits. No output
// overlaps an argument. On a GPU, a dim of 2^31 elements or more takes only a
// `k` of up to 1,024.

#ifndef GEMOPS_SCAN_SORT_H_
#define GEMOPS_SCAN_SORT_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/stream.h"
#include "gemops/ops/output.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

// New results lie as `input` does.
absl::StatusOr<ValuesAndIndices> Sort(const Stream& stream, const View& input,
                                      int64_t dim = -1,
                                      bool descending = false);
absl::Status SortInto(const Stream& stream, const View& input, int64_t dim,
                      bool descending, const Output& values,
                      const Output& indices);
absl::StatusOr<Tensor> Argsort(const Stream& stream, const View& input,
                               int64_t dim = -1, bool descending = false);
absl::Status ArgsortInto(const Stream& stream, const View& input, int64_t dim,
                         bool descending, const Output& indices);
// Sort()'s values alone, which a CPU finds several times as fast.
absl::StatusOr<Tensor> SortValues(const Stream& stream, const View& input,
                                  int64_t dim = -1, bool descending = false);
absl::Status SortValuesInto(const Stream& stream, const View& input,
                            int64_t dim, bool descending, const Output& out);

// The first `k` of such a sort. New results are row-major.
absl::StatusOr<ValuesAndIndices> Topk(const Stream& stream, const View& input,
                                      int64_t k, int64_t dim = -1,
                                      bool largest = true);
absl::Status TopkInto(const Stream& stream, const View& input, int64_t k,
                      int64_t dim, bool largest, const Output& values,
                      const Output& indices);

}  // namespace gemops

#endif  // GEMOPS_SCAN_SORT_H_
