// Rounding, and signs. A given `out` must have the dtype of `a`, except in
// Copysign.

#ifndef GEMOPS_POINTWISE_ROUNDING_H_
#define GEMOPS_POINTWISE_ROUNDING_H_

#include <cstdint>
#include <optional>

#include "gemops/pointwise/operand.h"

namespace gemops {

// The whole number below, above or toward zero. Ints stay as they are, and bool
// is kUnimplemented.
absl::StatusOr<Tensor> Floor(const Stream& stream, const Operand& a);
absl::Status FloorInto(const Stream& stream, const Operand& a,
                       const Output& out);
absl::StatusOr<Tensor> Ceil(const Stream& stream, const Operand& a);
absl::Status CeilInto(const Stream& stream, const Operand& a,
                      const Output& out);
absl::StatusOr<Tensor> Trunc(const Stream& stream, const Operand& a);
absl::Status TruncInto(const Stream& stream, const Operand& a,
                       const Output& out);

// The nearest whole number, ties to even; or for floats, that of a *
// 10^decimals, scaled back.
absl::StatusOr<Tensor> Round(const Stream& stream, const Operand& a,
                             int64_t decimals = 0);
absl::Status RoundInto(const Stream& stream, const Operand& a, int64_t decimals,
                       const Output& out);

// a - trunc(a). Floats only.
absl::StatusOr<Tensor> Frac(const Stream& stream, const Operand& a);
absl::Status FracInto(const Stream& stream, const Operand& a,
                      const Output& out);

// -1, 0 or 1. NaN gives 0.
absl::StatusOr<Tensor> Sign(const Stream& stream, const Operand& a);
absl::Status SignInto(const Stream& stream, const Operand& a,
                      const Output& out);

// The size of `a` with the sign bit of `b`. Bool and ints give float32.
absl::StatusOr<Tensor> Copysign(const Stream& stream, const Operand& a,
                                const Operand& b);
absl::Status CopysignInto(const Stream& stream, const Operand& a,
                          const Operand& b, const Output& out);

// `a`, with numbers in place of NaN and the infinities: by default 0, and the
// dtype's greatest and least.
absl::StatusOr<Tensor> NanToNum(
    const Stream& stream, const Operand& a,
    const std::optional<Scalar>& nan = std::nullopt,
    const std::optional<Scalar>& posinf = std::nullopt,
    const std::optional<Scalar>& neginf = std::nullopt);
absl::Status NanToNumInto(const Stream& stream, const Operand& a,
                          const std::optional<Scalar>& nan,
                          const std::optional<Scalar>& posinf,
                          const std::optional<Scalar>& neginf,
                          const Output& out);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_ROUNDING_H_
