// Ops that test their operands, and give bools.

#ifndef GEMOPS_POINTWISE_COMPARISONS_H_
#define GEMOPS_POINTWISE_COMPARISONS_H_

#include "gemops/pointwise/operand.h"

namespace gemops {

// The six comparisons, made in the promoted dtype. With a NaN only Ne holds. A
// given `out` may have any dtype.
absl::StatusOr<Tensor> Eq(const Stream& stream, const Operand& a,
                          const Operand& b);
absl::Status EqInto(const Stream& stream, const Operand& a, const Operand& b,
                    const Output& out);
absl::StatusOr<Tensor> Ne(const Stream& stream, const Operand& a,
                          const Operand& b);
absl::Status NeInto(const Stream& stream, const Operand& a, const Operand& b,
                    const Output& out);
absl::StatusOr<Tensor> Lt(const Stream& stream, const Operand& a,
                          const Operand& b);
absl::Status LtInto(const Stream& stream, const Operand& a, const Operand& b,
                    const Output& out);
absl::StatusOr<Tensor> Le(const Stream& stream, const Operand& a,
                          const Operand& b);
absl::Status LeInto(const Stream& stream, const Operand& a, const Operand& b,
                    const Output& out);
absl::StatusOr<Tensor> Gt(const Stream& stream, const Operand& a,
                          const Operand& b);
absl::Status GtInto(const Stream& stream, const Operand& a, const Operand& b,
                    const Output& out);
absl::StatusOr<Tensor> Ge(const Stream& stream, const Operand& a,
                          const Operand& b);
absl::Status GeInto(const Stream& stream, const Operand& a, const Operand& b,
                    const Output& out);

// Whether `a` is NaN, either infinity, or one of them. A given `out` must be
// bool.
absl::StatusOr<Tensor> Isnan(const Stream& stream, const Operand& a);
absl::Status IsnanInto(const Stream& stream, const Operand& a,
                       const Output& out);
absl::StatusOr<Tensor> Isinf(const Stream& stream, const Operand& a);
absl::Status IsinfInto(const Stream& stream, const Operand& a,
                       const Output& out);
absl::StatusOr<Tensor> Isposinf(const Stream& stream, const Operand& a);
absl::Status IsposinfInto(const Stream& stream, const Operand& a,
                          const Output& out);
absl::StatusOr<Tensor> Isneginf(const Stream& stream, const Operand& a);
absl::Status IsneginfInto(const Stream& stream, const Operand& a,
                          const Output& out);

// Whether `a` is below zero, or is a float whose sign bit is set. A given `out`
// must be bool.
absl::StatusOr<Tensor> Signbit(const Stream& stream, const Operand& a);
absl::Status SignbitInto(const Stream& stream, const Operand& a,
                         const Output& out);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_COMPARISONS_H_
