// One step of Adam or AdamW over a list of parameters, in one pass over memory:
// PyTorch's `_fused_adam_` and `_fused_adamw_`.

#ifndef GEMOPS_OPTIMIZE_ADAM_H_
#define GEMOPS_OPTIMIZE_ADAM_H_

#include <optional>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/device/stream.h"
#include "gemops/ops/view.h"

namespace gemops {

// A parameter and its state. The mutable views have one float dtype and the
// same sizes, in any layouts; it is fastest if they are dense alike.
struct AdamTensors {
  MutableView parameter;
  // Written only if there is a `gradient_scale`.
  MutableView gradient;
  // The running means of the gradient and of its square.
  MutableView mean;
  MutableView mean_square;
  // For AMSGrad, the greatest mean_square so far.
  std::optional<MutableView> peak;
  // One float32: the number of this step, from 1. The caller counts.
  View step;
};

struct AdamOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;
  // Whether the decay shrinks the parameter, as in AdamW, or joins the
  // gradient.
  bool decoupled = false;
  bool maximize = false;

  // Each of these is one float32 on the stream's device, read when the step
  // runs, so that a captured graph can vary it.

  // Takes the place of `learning_rate`.
  std::optional<View> learning_rate_view = std::nullopt;
  // Each gradient is first divided by this.
  std::optional<View> gradient_scale = std::nullopt;
  // If this is 1, nothing changes.
  std::optional<View> found_infinity = std::nullopt;
};

// Updates each parameter and its state in place. Halves are computed in
// float32. The betas lie in [0, 1). The addresses that a mutable view spans may
// not meet another's. A call that refuses its arguments writes nothing.
absl::Status AdamStep(const Stream& stream,
                      absl::Span<const AdamTensors> tensors,
                      const AdamOptions& options);

}  // namespace gemops

#endif  // GEMOPS_OPTIMIZE_ADAM_H_
