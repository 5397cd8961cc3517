// Softmax and its logarithm along `dim`. A new result is row-major.
//
// A line that has NaN or +inf, or only -inf, gives all NaN. Along the last dim,
// a line's bits depend only on its own values and on the device.

#ifndef GEMOPS_NORMALIZE_SOFTMAX_H_
#define GEMOPS_NORMALIZE_SOFTMAX_H_

#include "gemops/normalize/normalization.h"

namespace gemops {

// The result has the input's dtype, or for halves a `dtype` of float32.
absl::StatusOr<Tensor> Softmax(const Stream& stream, const View& input,
                               int64_t dim = -1,
                               std::optional<DType> dtype = std::nullopt);
absl::Status SoftmaxInto(const Stream& stream, const View& input, int64_t dim,
                         std::optional<DType> dtype, const Output& out);
absl::StatusOr<Tensor> LogSoftmax(const Stream& stream, const View& input,
                                  int64_t dim = -1,
                                  std::optional<DType> dtype = std::nullopt);
absl::Status LogSoftmaxInto(const Stream& stream, const View& input,
                            int64_t dim, std::optional<DType> dtype,
                            const Output& out);

// `output` is what the forward op gave. The result has its dtype, or for
// float32 a `dtype` of float16.
absl::StatusOr<Tensor> SoftmaxBackward(
    const Stream& stream, const View& grad, const View& output,
    int64_t dim = -1, std::optional<DType> dtype = std::nullopt);
absl::Status SoftmaxBackwardInto(const Stream& stream, const View& grad,
                                 const View& output, int64_t dim,
                                 std::optional<DType> dtype, const Output& out);
absl::StatusOr<Tensor> LogSoftmaxBackward(
    const Stream& stream, const View& grad, const View& output,
    int64_t dim = -1, std::optional<DType> dtype = std::nullopt);
absl::Status LogSoftmaxBackwardInto(const Stream& stream, const View& grad,
                                    const View& output, int64_t dim,
                                    std::optional<DType> dtype,
                                    const Output& out);

}  // namespace gemops

#endif  // GEMOPS_NORMALIZE_SOFTMAX_H_
