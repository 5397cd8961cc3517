// The front end that all pointwise ops share: validate, plan, launch.

#ifndef GEMOPS_POINTWISE_MAP_H_
#define GEMOPS_POINTWISE_MAP_H_

#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "gemops/ops/kernel.h"
#include "gemops/pointwise/operand.h"

namespace gemops::pointwise {

// An op's rules. The kernel's Domain adds one: where it holds only floats,
// other operands compute in float32; where it lacks bool, that is refused.
struct Op {
  std::string_view name;
  Kernel kernel;
  // Whether a one-element `b` goes straight to float32 when the op computes in
  // a 16-bit float, instead of being rounded to that first.
  bool keeps_single_b_wide = false;
  // Whether an integer scalar `b` of zero is refused.
  bool divides = false;
};

// Applies `op` to one or two operands.
absl::Status Map(const Op& op, const Stream& stream,
                 absl::Span<const Operand> operands, const Output& out);

}  // namespace gemops::pointwise

#endif  // GEMOPS_POINTWISE_MAP_H_
