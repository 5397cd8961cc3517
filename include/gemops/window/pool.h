// Pooling over the last one or two dims of floats. Before those come a dim of
// channels and, optionally, one of the batch. Only the batch may be empty.
//
// A new result is channels-last if `input` is, and otherwise row-major. An
// `out` has the input's dtype, and overlaps no argument. Halves are computed in
// float32, and rounded once. Each sum has a fixed order, so gradients too
// repeat bit for bit. Pooled sizes and a window's parameters are below 2^29,
// and one image of the batch has under 2^31 elements if it is channels-last,
// else one channel of it has.
//
// Indices and gradients are for two dims. For one, use a height of 1.

#ifndef GEMOPS_WINDOW_POOL_H_
#define GEMOPS_WINDOW_POOL_H_

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/stream.h"
#include "gemops/ops/output.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

// Each list has a value for each pooled dim, or is empty for its default.
struct Window {
  Dims kernel_size;    // Its length says how many dims are pooled.
  Dims stride = {};    // By default the kernel's size.
  Dims padding = {};   // On both sides, and at most half of the kernel's size.
  Dims dilation = {};  // Only max pooling has one.
  // Whether a last window counts even if it passes the end of the padding.
  bool ceil_mode = false;
  // Whether the padding in a window counts towards an average's divisor.
  bool count_include_pad = true;
  // A divisor for every average over two dims, in place of its count. Not 0.
  std::optional<int64_t> divisor_override = std::nullopt;
};

// Each window's last NaN, or else the first of its greatest elements, in
// row-major order. The padding is never chosen: a dilated window that has
// nothing else gives -inf, and an index outside it.
absl::StatusOr<Tensor> MaxPool(const Stream& stream, const View& input,
                               const Window& window);
absl::Status MaxPoolInto(const Stream& stream, const View& input,
                         const Window& window, const Output& out);

// The same, and where each was in its plane: row * width + column, as int64.
absl::StatusOr<ValuesAndIndices> MaxPoolWithIndices(const Stream& stream,
                                                    const View& input,
                                                    const Window& window);
absl::Status MaxPoolWithIndicesInto(const Stream& stream, const View& input,
                                    const Window& window, const Output& values,
                                    const Output& indices);

// The gradient of `input`, of which it takes only the sizes and the layout. An
// index outside the span of its own window contributes nothing.
absl::Status MaxPoolBackwardInto(const Stream& stream, const View& grad,
                                 const View& input, const View& indices,
                                 const Window& window, const Output& out);

// Each window's sum, in row-major order, over its divisor.
absl::StatusOr<Tensor> AvgPool(const Stream& stream, const View& input,
                               const Window& window);
absl::Status AvgPoolInto(const Stream& stream, const View& input,
                         const Window& window, const Output& out);
absl::Status AvgPoolBackwardInto(const Stream& stream, const View& grad,
                                 const View& input, const Window& window,
                                 const Output& out);

// Cuts each pooled dim into `output_size` equal parts. Each result is the mean
// of the elements that its part touches, so neighbours may share one.
absl::StatusOr<Tensor> AdaptiveAvgPool(const Stream& stream, const View& input,
                                       DimSpan output_size);
absl::Status AdaptiveAvgPoolInto(const Stream& stream, const View& input,
                                 DimSpan output_size, const Output& out);
absl::Status AdaptiveAvgPoolBackwardInto(const Stream& stream, const View& grad,
                                         const View& input, const Output& out);

}  // namespace gemops

#endif  // GEMOPS_WINDOW_POOL_H_
