// The smooth activations of most models; Tanh is in elementary.h. A backward op
// takes `grad`, the gradient of the result, and gives that of `a`. Floats only,
// unless a contract says otherwise.

#ifndef GEMOPS_POINTWISE_ACTIVATIONS_H_
#define GEMOPS_POINTWISE_ACTIVATIONS_H_

#include <cstdint>

#include "gemops/pointwise/operand.h"

namespace gemops {

// 1 / (1 + e^-a). Bool and ints give float32.
absl::StatusOr<Tensor> Sigmoid(const Stream& stream, const Operand& a);
absl::Status SigmoidInto(const Stream& stream, const Operand& a,
                         const Output& out);

// These two take the result of their op, in place of its operand.
absl::StatusOr<Tensor> SigmoidBackward(const Stream& stream,
                                       const Operand& grad,
                                       const Operand& output);
absl::Status SigmoidBackwardInto(const Stream& stream, const Operand& grad,
                                 const Operand& output, const Output& out);
absl::StatusOr<Tensor> TanhBackward(const Stream& stream, const Operand& grad,
                                    const Operand& output);
absl::Status TanhBackwardInto(const Stream& stream, const Operand& grad,
                              const Operand& output, const Output& out);

// a * sigmoid(a).
absl::StatusOr<Tensor> Silu(const Stream& stream, const Operand& a);
absl::Status SiluInto(const Stream& stream, const Operand& a,
                      const Output& out);
absl::StatusOr<Tensor> SiluBackward(const Stream& stream, const Operand& grad,
                                    const Operand& a);
absl::Status SiluBackwardInto(const Stream& stream, const Operand& grad,
                              const Operand& a, const Output& out);

// Whether gelu uses the normal distribution itself, or the usual approximation.
enum class GeluForm : uint8_t { kExact, kTanh };

// `a` times the chance that a standard normal variable is below it.
absl::StatusOr<Tensor> Gelu(const Stream& stream, const Operand& a,
                            GeluForm form = GeluForm::kExact);
absl::Status GeluInto(const Stream& stream, const Operand& a, GeluForm form,
                      const Output& out);
absl::StatusOr<Tensor> GeluBackward(const Stream& stream, const Operand& grad,
                                    const Operand& a,
                                    GeluForm form = GeluForm::kExact);
absl::Status GeluBackwardInto(const Stream& stream, const Operand& grad,
                              const Operand& a, GeluForm form,
                              const Output& out);

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_ACTIVATIONS_H_
