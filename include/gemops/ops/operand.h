#ifndef GEMOPS_OPS_OPERAND_H_
#define GEMOPS_OPS_OPERAND_H_

#include <concepts>

#include "gemops/ops/scalar.h"
#include "gemops/ops/view.h"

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

#endif  // GEMOPS_OPS_OPERAND_H_
