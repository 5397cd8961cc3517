// Resizing, up or down, of [batch, channels, length] or of [batch, channels,
// height, width]. Only the batch may be empty.
//
// The rules for outputs, rounding and sizes are those of pool.h.

#ifndef GEMOPS_WINDOW_UPSAMPLE_H_
#define GEMOPS_WINDOW_UPSAMPLE_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gemops/device/stream.h"
#include "gemops/ops/output.h"
#include "gemops/ops/tensor.h"
#include "gemops/ops/view.h"

namespace gemops {

// With `s` the input's size over the output's, output `o` is:
enum class Interpolation : uint8_t {
  // Input floor(o * s), computed in float32. For floats and uint8.
  kNearest,
  // Input floor((o + 0.5) * s), likewise.
  kNearestExact,
  // A blend of the two inputs around (o + 0.5) * s - 0.5. For floats.
  kLinear,
  // The same, with the first and last outputs on the first and last inputs.
  kLinearAlignCorners,
};

struct Upsampling {
  Dims output_size;  // Its length says how many dims are resized.
  Interpolation interpolation = Interpolation::kNearest;
  // Empty, or a factor for each resized dim. The reciprocal of a positive one
  // stands in for `s`, unless corners are aligned.
  std::vector<double> scales = {};
};

absl::StatusOr<Tensor> Upsample(const Stream& stream, const View& input,
                                const Upsampling& upsampling);
absl::Status UpsampleInto(const Stream& stream, const View& input,
                          const Upsampling& upsampling, const Output& out);

// The gradient of an input of floats, all of whose sizes are `input_size`. Each
// element of `grad` goes back to exactly the inputs that the forward op read. A
// new result is channels-last if `grad` is.
absl::Status UpsampleBackwardInto(const Stream& stream, const View& grad,
                                  DimSpan input_size,
                                  const Upsampling& upsampling,
                                  const Output& out);

}  // namespace gemops

#endif  // GEMOPS_WINDOW_UPSAMPLE_H_
