#ifndef GEMOPS_POINTWISE_DIV_H_
#define GEMOPS_POINTWISE_DIV_H_

#include "gemops/pointwise/operand.h"

namespace gemops {

enum class Rounding {
  kNone,   // True division, correctly rounded; bool and ints give float32.
  kTrunc,  // Toward zero, as in C.
  kFloor,  // Down, as in Python.
};

// a / b, as `torch.div(a, b, rounding_mode=...)`.
//
// kTrunc and kFloor are exact for ints, give MIN for MIN / -1, and refuse two
// bools (kUnimplemented). An integer divisor of zero is kInvalidArgument, and
// `out` may be partly written. On an accelerator, a zero inside a divisor
// tensor gives 0 there, and the stream's next Synchronize() has the error.
absl::StatusOr<Tensor> Div(const Stream& stream, const Operand& a,
                           const Operand& b,
                           Rounding rounding = Rounding::kNone);
absl::Status DivInto(const Stream& stream, const Operand& a, const Operand& b,
                     Rounding rounding, const Output& out);

// Div with each rounding, by name.
inline absl::Status DivInto(const Stream& stream, const Operand& a,
                            const Operand& b, const Output& out) {
  return DivInto(stream, a, b, Rounding::kNone, out);
}
inline absl::StatusOr<Tensor> TruncDiv(const Stream& stream, const Operand& a,
                                       const Operand& b) {
  return Div(stream, a, b, Rounding::kTrunc);
}
inline absl::Status TruncDivInto(const Stream& stream, const Operand& a,
                                 const Operand& b, const Output& out) {
  return DivInto(stream, a, b, Rounding::kTrunc, out);
}
inline absl::StatusOr<Tensor> FloorDiv(const Stream& stream, const Operand& a,
                                       const Operand& b) {
  return Div(stream, a, b, Rounding::kFloor);
}
inline absl::Status FloorDivInto(const Stream& stream, const Operand& a,
                                 const Operand& b, const Output& out) {
  return DivInto(stream, a, b, Rounding::kFloor, out);
}

}  // namespace gemops

#endif  // GEMOPS_POINTWISE_DIV_H_
