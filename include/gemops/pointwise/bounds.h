// Ops that keep an operand within bounds.

#ifndef GEMOPS_POINTWISE_BOUNDS_H_
#define GEMOPS_POINTWISE_BOUNDS_H_

#include <optional>

#include "gemops/pointwise/operand.h"

namespace gemops {

// `a`, raised to `min` and then lowered to `max`, of which there must be at
// least one. All three promote, and a NaN in any gives NaN. A number must fit
// the result, if that is an int.
absl::StatusOr<Tensor> Clamp(const Stream& stream, const Operand& a,
                             const std::optional<Operand>& min,
                             const std::optional<Operand>& max);
absl::Status ClampInto(const Stream& stream, const Operand& a,
                       const std::optional<Operand>& min,
                       const std::optional<Operand>& max, const Output& out);

// Clamp with one bound.
absl::StatusOr<Tensor> ClampMin(const Stream& stream, const Operand& a,
                                const Operand& min);
absl::Status ClampMinInto(const Stream& stream, const Operand& a,
                          const Operand& min, const Output& out);
absl::StatusOr<Tensor> ClampMax(const Stream& stream, const Operand& a,
                                const Operand& max);
absl::Status ClampMaxInto(const Stream& stream, const Operand& a,
                          const Operand& max, const Output& out);

// Clamp, but the bounds convert to the dtype of `a`, which is not bool.
absl::StatusOr<Tensor> Hardtanh(const Stream& stream, const Operand& a,
                                const Scalar& min_val = -1,
                                const Scalar& max_val = 1);
absl::Status HardtanhInto(const Stream& stream, const Operand& a,
                          const Scalar& min_val, const Scalar& max_val,
                          const Output& out);

// The greater or the lesser of the two, and `a` in a tie. NaN only if both are.
absl::StatusOr<Tensor> Fmax(const Stream& stream, const Operand& a,
                            const Operand& b);
absl::Status FmaxInto(const Stream& stream, const Operand& a, const Operand& b,
                      const Output& out);
absl::StatusOr<Tensor> Fmin(const Stream& stream, const Operand& a,
                            const Operand& b);
absl::Status FminInto(const Stream& stream, const Operand& a, const Operand& b,
                      const Output& out);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_BOUNDS_H_
