// What every pointwise op takes and promises.
//
// Operands broadcast together and promote to one dtype as PyTorch's do. The op
// computes in that dtype; 16-bit floats compute in float32 and round once, and
// arithmetic does not round a number or a 0-dim operand to them first. A
// new result is dense, with its dims ordered as the operands' strides are.
//
// A given `out` may have any dtype whose kind (bool < int < float) is not lower
// than the result's. It may be the very same view as an operand, which makes
// the op in-place; any other overlap is refused.

#ifndef GEMOPS_POINTWISE_OPERAND_H_
#define GEMOPS_POINTWISE_OPERAND_H_

#include <concepts>

#include "absl/status/status.h"    // IWYU pragma: export
#include "absl/status/statusor.h"  // IWYU pragma: export
#include "gemops/device/stream.h"  // IWYU pragma: export
#include "gemops/ops/output.h"     // IWYU pragma: export
#include "gemops/ops/scalar.h"     // IWYU pragma: export
#include "gemops/ops/tensor.h"     // IWYU pragma: export
#include "gemops/ops/view.h"       // IWYU pragma: export

namespace gemops {

// A view on the stream's device, a 0-dim CPU view (read at once, whatever the
// stream), or a number. It refers to its view, so use it only as an argument.
class Operand {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Operand(const View& view) : view_(&view) {}
  template <std::convertible_to<Scalar> T>
  Operand(T number) : scalar_(number) {}
  // NOLINTEND(google-explicit-constructor)

  // The view, or null if the operand is scalar().
  const View* view() const { return view_; }
  const Scalar& scalar() const { return scalar_; }

 private:
  const View* view_ = nullptr;
  Scalar scalar_ = 0;
};

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_OPERAND_H_
