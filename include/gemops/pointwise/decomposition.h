// Ops that take a float apart.

#ifndef GEMOPS_POINTWISE_DECOMPOSITION_H_
#define GEMOPS_POINTWISE_DECOMPOSITION_H_

#include <utility>

#include "gemops/pointwise/operand.h"

namespace gemops {

// A mantissa of a's dtype, in ±[0.5, 1), and an int32 exponent, such that a is
// mantissa * 2^exponent. Zeros, infinities and NaN are their own mantissa, with
// exponent 0. Floats only; given outputs must have those very dtypes.
absl::StatusOr<std::pair<Tensor, Tensor>> Frexp(const Stream& stream,
                                                const Operand& a);
absl::Status FrexpInto(const Stream& stream, const Operand& a,
                       const Output& mantissa, const Output& exponent);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_DECOMPOSITION_H_
