// Logic on whole values, and on each bit.

#ifndef GEMOPS_POINTWISE_LOGIC_H_
#define GEMOPS_POINTWISE_LOGIC_H_

#include "gemops/pointwise/operand.h"

namespace gemops {

// Bools, for which anything but 0 counts as true. A given `out` may have any
// dtype.
absl::StatusOr<Tensor> LogicalAnd(const Stream& stream, const Operand& a,
                                  const Operand& b);
absl::Status LogicalAndInto(const Stream& stream, const Operand& a,
                            const Operand& b, const Output& out);
absl::StatusOr<Tensor> LogicalOr(const Stream& stream, const Operand& a,
                                 const Operand& b);
absl::Status LogicalOrInto(const Stream& stream, const Operand& a,
                           const Operand& b, const Output& out);
absl::StatusOr<Tensor> LogicalXor(const Stream& stream, const Operand& a,
                                  const Operand& b);
absl::Status LogicalXorInto(const Stream& stream, const Operand& a,
                            const Operand& b, const Output& out);
absl::StatusOr<Tensor> LogicalNot(const Stream& stream, const Operand& a);
absl::Status LogicalNotInto(const Stream& stream, const Operand& a,
                            const Output& out);

// Bit by bit, for bool and ints. Floats are kUnimplemented.
absl::StatusOr<Tensor> BitwiseAnd(const Stream& stream, const Operand& a,
                                  const Operand& b);
absl::Status BitwiseAndInto(const Stream& stream, const Operand& a,
                            const Operand& b, const Output& out);
absl::StatusOr<Tensor> BitwiseOr(const Stream& stream, const Operand& a,
                                 const Operand& b);
absl::Status BitwiseOrInto(const Stream& stream, const Operand& a,
                           const Operand& b, const Output& out);
absl::StatusOr<Tensor> BitwiseXor(const Stream& stream, const Operand& a,
                                  const Operand& b);
absl::Status BitwiseXorInto(const Stream& stream, const Operand& a,
                            const Operand& b, const Output& out);
absl::StatusOr<Tensor> BitwiseNot(const Stream& stream, const Operand& a);
absl::Status BitwiseNotInto(const Stream& stream, const Operand& a,
                            const Output& out);

// The int `a`, shifted by `b` places; to the right, its sign fills in. A count
// that is negative, or not less than the dtype's bits, moves every bit out.
absl::StatusOr<Tensor> BitwiseLeftShift(const Stream& stream, const Operand& a,
                                        const Operand& b);
absl::Status BitwiseLeftShiftInto(const Stream& stream, const Operand& a,
                                  const Operand& b, const Output& out);
absl::StatusOr<Tensor> BitwiseRightShift(const Stream& stream, const Operand& a,
                                         const Operand& b);
absl::Status BitwiseRightShiftInto(const Stream& stream, const Operand& a,
                                   const Operand& b, const Output& out);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_LOGIC_H_
