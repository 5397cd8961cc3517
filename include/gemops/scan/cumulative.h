// Running results along a dim: each takes in the elements up to its own.
//
// A new result is row-major. An `out` may be `input` itself, and otherwise
// overlaps no argument. Floats build up in float64 on the CPU, and in at least
// float32 on a GPU; each result is rounded once. The same call gives the same
// bits on every run and at any thread count.

#ifndef GEMOPS_SCAN_CUMULATIVE_H_
#define GEMOPS_SCAN_CUMULATIVE_H_

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/stream.h"
#include "gemops/ops/output.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

// The input first converts to `dtype`, or else to that of `out`, which is not
// bool. By default ints and bools give int64, which wraps. A product overflows
// only where its running value does.
absl::StatusOr<Tensor> Cumsum(const Stream& stream, const View& input,
                              int64_t dim,
                              std::optional<DType> dtype = std::nullopt);
absl::Status CumsumInto(const Stream& stream, const View& input, int64_t dim,
                        std::optional<DType> dtype, const Output& out);
absl::StatusOr<Tensor> Cumprod(const Stream& stream, const View& input,
                               int64_t dim,
                               std::optional<DType> dtype = std::nullopt);
absl::Status CumprodInto(const Stream& stream, const View& input, int64_t dim,
                         std::optional<DType> dtype, const Output& out);

// The logarithm of the running sum of exponentials, of floats.
absl::StatusOr<Tensor> Logcumsumexp(const Stream& stream, const View& input,
                                    int64_t dim);
absl::Status LogcumsumexpInto(const Stream& stream, const View& input,
                              int64_t dim, const Output& out);

// The latest NaN, or else the latest of the greatest or least elements, and its
// int64 position.
absl::StatusOr<ValuesAndIndices> Cummax(const Stream& stream, const View& input,
                                        int64_t dim);
absl::Status CummaxInto(const Stream& stream, const View& input, int64_t dim,
                        const Output& values, const Output& indices);
absl::StatusOr<ValuesAndIndices> Cummin(const Stream& stream, const View& input,
                                        int64_t dim);
absl::Status CumminInto(const Stream& stream, const View& input, int64_t dim,
                        const Output& values, const Output& indices);

}  // namespace gemops

#endif  // GEMOPS_SCAN_CUMULATIVE_H_
