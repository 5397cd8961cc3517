// What an elementwise engine needs to know of a functor. A functor derives
// from one of these and overrides what differs.

#ifndef GEMOPS_OPS_ELEMENTWISE_H_
#define GEMOPS_OPS_ELEMENTWISE_H_

#include "gemops/device/lanes.h"

namespace gemops::lanes {

// Has `V operator()(V a, V b) const`.
struct Binary {
  static constexpr int kInputs = 2;
  static constexpr Domain kDomain = Domain::kAll;
  // Whether an integer `b` of zero is an error, which the engine reports.
  static constexpr bool kDivides = false;
  // Whether it takes the plan's parameter as a third argument.
  static constexpr bool kHasParameter = false;
  // Whether a float result may be stored as a lower kind.
  static constexpr bool kCastsDown = false;
};

// Has `V operator()(V a) const`.
struct Unary : Binary {
  static constexpr int kInputs = 1;
};

}  // namespace gemops::lanes

#endif  // GEMOPS_OPS_ELEMENTWISE_H_
