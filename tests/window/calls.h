// Calls of pooling, upsampling and padding. With `grad`, each is the backward
// op, and `x` is the input of the forward one.

#ifndef GEMOPS_TESTS_WINDOW_CALLS_H_
#define GEMOPS_TESTS_WINDOW_CALLS_H_

#include <optional>

#include "gemops/window/edge_pad.h"
#include "gemops/window/pool.h"
#include "gemops/window/upsample.h"
#include "tests/support/call.h"

namespace gemops::test {

using Grad = std::optional<Array>;

Call MaxPoolOf(const Array& x, const Window& window);
Call MaxPoolWithIndicesOf(const Array& x, const Window& window);
Call MaxPoolBackwardOf(const Array& x, const Window& window, const Array& grad,
                       const Array& indices);
Call AvgPoolOf(const Array& x, const Window& window, const Grad& grad = {});
Call AdaptiveAvgPoolOf(const Array& x, const Dims& size, const Grad& grad = {});
Call UpsampleOf(const Array& x, const Upsampling& how, const Grad& grad = {});
Call EdgePadOf(const Array& x, const Dims& padding, PadMode mode,
               const Grad& grad = {});

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_WINDOW_CALLS_H_
