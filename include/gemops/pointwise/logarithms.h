// Logarithms, and what is made of them. Each is within the error that
// docs/ops.md lists, with C's special values. Bool and ints give float32,
// except in Logaddexp.

#ifndef GEMOPS_POINTWISE_LOGARITHMS_H_
#define GEMOPS_POINTWISE_LOGARITHMS_H_

#include <optional>

#include "gemops/pointwise/operand.h"

namespace gemops {

// The logarithm to base e, 2 or 10.
absl::StatusOr<Tensor> Log(const Stream& stream, const Operand& a);
absl::Status LogInto(const Stream& stream, const Operand& a, const Output& out);
absl::StatusOr<Tensor> Log2(const Stream& stream, const Operand& a);
absl::Status Log2Into(const Stream& stream, const Operand& a,
                      const Output& out);
absl::StatusOr<Tensor> Log10(const Stream& stream, const Operand& a);
absl::Status Log10Into(const Stream& stream, const Operand& a,
                       const Output& out);

// ln(1 + a), as accurate near 0 as elsewhere.
absl::StatusOr<Tensor> Log1p(const Stream& stream, const Operand& a);
absl::Status Log1pInto(const Stream& stream, const Operand& a,
                       const Output& out);

// a * ln(b), but 0 where `a` is 0 and `b` is not NaN.
absl::StatusOr<Tensor> Xlogy(const Stream& stream, const Operand& a,
                             const Operand& b);
absl::Status XlogyInto(const Stream& stream, const Operand& a, const Operand& b,
                       const Output& out);

// ln(e^a + e^b), without overflow. Floats only.
absl::StatusOr<Tensor> Logaddexp(const Stream& stream, const Operand& a,
                                 const Operand& b);
absl::Status LogaddexpInto(const Stream& stream, const Operand& a,
                           const Operand& b, const Output& out);

// ln(a / (1 - a)). An `eps` of 0 or more first keeps `a` that far from 0 and 1.
absl::StatusOr<Tensor> Logit(const Stream& stream, const Operand& a,
                             const std::optional<Scalar>& eps = std::nullopt);
absl::Status LogitInto(const Stream& stream, const Operand& a,
                       const std::optional<Scalar>& eps, const Output& out);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_LOGARITHMS_H_
