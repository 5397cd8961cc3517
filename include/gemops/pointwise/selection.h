// Ops that pick among their operands.

#ifndef GEMOPS_POINTWISE_SELECTION_H_
#define GEMOPS_POINTWISE_SELECTION_H_

#include "gemops/pointwise/operand.h"

namespace gemops {

// `a` where `condition` is true and `b` elsewhere. All three broadcast, and `a`
// and `b` promote. `condition` must be bool, and `out` of the result's dtype.
absl::StatusOr<Tensor> Where(const Stream& stream, const Operand& condition,
                             const Operand& a, const Operand& b);
absl::Status WhereInto(const Stream& stream, const Operand& condition,
                       const Operand& a, const Operand& b, const Output& out);

// `value` where the bool `mask` is true, and `a` elsewhere, in the dtype of
// `a`; a new result is row-major. `value` is a number that fits that dtype, or
// a 0-dim tensor: on an accelerator, one of that very dtype.
absl::StatusOr<Tensor> MaskedFill(const Stream& stream, const View& a,
                                  const Operand& mask, const Operand& value);
absl::Status MaskedFillInto(const Stream& stream, const View& a,
                            const Operand& mask, const Operand& value,
                            const Output& out);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_SELECTION_H_
