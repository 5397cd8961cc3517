// The pointwise ops, as Calls: `kFloorDiv(array, 3)`.

#ifndef GEMOPS_TESTS_POINTWISE_CALLS_H_
#define GEMOPS_TESTS_POINTWISE_CALLS_H_

#include <concepts>
#include <optional>
#include <ostream>

#include "gemops/pointwise/abs.h"
#include "gemops/pointwise/add.h"
#include "gemops/pointwise/div.h"
#include "gemops/pointwise/exp.h"
#include "gemops/pointwise/fmod.h"
#include "gemops/pointwise/maximum.h"
#include "gemops/pointwise/minimum.h"
#include "gemops/pointwise/mul.h"
#include "gemops/pointwise/neg.h"
#include "gemops/pointwise/reciprocal.h"
#include "gemops/pointwise/remainder.h"
#include "gemops/pointwise/rsqrt.h"
#include "gemops/pointwise/sqrt.h"
#include "gemops/pointwise/sub.h"
#include "tests/array.h"
#include "tests/call.h"
#include "tests/reference.h"

namespace gemops::test {

// An array or a scalar.
struct Argument {
  // NOLINTBEGIN(google-explicit-constructor)
  Argument(const Array& value) : array(value) {}
  template <std::convertible_to<Number> T>
  Argument(T value) : scalar(value) {}
  // NOLINTEND(google-explicit-constructor)

  // The operand on the host, valid as long as this object.
  Operand operand() const;

  std::optional<Array> array;
  Number scalar = 0;
  bool stays_on_host = false;
};

// A 0-dim array that is passed as a CPU view, whatever the stream.
Argument OnHost(const Array& array);

struct BinaryFunction {
  const char* name;
  const char* op;
  const reference::BinaryOp* arithmetic;
  absl::StatusOr<Tensor> (*allocate)(const Stream&, const Operand&,
                                     const Operand&);
  absl::Status (*into)(const Stream&, const Operand&, const Operand&,
                       const Output&);
  // Whether two bools, and an integer `b` of zero, are errors.
  bool divides_integers = false;
  // Whether even one bool is an error.
  bool refuses_bools = false;

  Call operator()(const Argument& a, const Argument& b) const;
  DType ResultType(const Argument& a, const Argument& b) const;

  friend std::ostream& operator<<(std::ostream& stream,
                                  const BinaryFunction& function) {
    return stream << function.name;
  }
};

inline constexpr BinaryFunction kTrueDiv = {
    "TrueDiv", "div", &reference::kTrueDiv,
    [](const Stream& stream, const Operand& a, const Operand& b) {
      return Div(stream, a, b);
    },
    DivInto};
inline constexpr BinaryFunction kTruncDiv = {
    "TruncDiv", "div", &reference::kTruncDiv, TruncDiv, TruncDivInto, true};
inline constexpr BinaryFunction kFloorDiv = {
    "FloorDiv", "div", &reference::kFloorDiv, FloorDiv, FloorDivInto, true};
inline constexpr BinaryFunction kRemainder = {
    "Remainder", "remainder",   &reference::kRemainder,
    Remainder,   RemainderInto, true};

inline constexpr BinaryFunction kFmod = {"Fmod", "fmod",   &reference::kFmod,
                                         Fmod,   FmodInto, true};
inline constexpr BinaryFunction kMul = {"Mul", "mul", &reference::kMul, Mul,
                                        MulInto};
inline constexpr BinaryFunction kMaximum = {
    "Maximum", "maximum", &reference::kMaximum, Maximum, MaximumInto};
inline constexpr BinaryFunction kMinimum = {
    "Minimum", "minimum", &reference::kMinimum, Minimum, MinimumInto};

// The two forms of add or sub, with alpha fixed.
template <auto kAllocate, int kAlpha>
absl::StatusOr<Tensor> WithAlpha(const Stream& stream, const Operand& a,
                                 const Operand& b) {
  return kAllocate(stream, a, b, kAlpha);
}
using ScaledInto = absl::Status (*)(const Stream&, const Operand&,
                                    const Operand&, const Scalar&,
                                    const Output&);
template <ScaledInto kInto, int kAlpha>
absl::Status IntoWithAlpha(const Stream& stream, const Operand& a,
                           const Operand& b, const Output& out) {
  return kInto(stream, a, b, kAlpha, out);
}

inline constexpr BinaryFunction kAdd = {"Add", "add", &reference::kAdd,
                                        WithAlpha<Add, 1>, AddInto};
inline constexpr BinaryFunction kAddThrice = {
    "AddThrice", "add", &reference::kAddThrice, WithAlpha<Add, 3>,
    IntoWithAlpha<AddInto, 3>};
inline constexpr BinaryFunction kSub = {
    "Sub", "sub", &reference::kSub, WithAlpha<Sub, 1>, SubInto, false, true};
inline constexpr BinaryFunction kSubThrice = {"SubThrice",
                                              "sub",
                                              &reference::kSubThrice,
                                              WithAlpha<Sub, 3>,
                                              IntoWithAlpha<SubInto, 3>,
                                              false,
                                              true};

// Add and sub with any alpha.
Call AddScaled(const Array& a, const Array& b, Number alpha);
Call SubScaled(const Array& a, const Array& b, Number alpha);

struct UnaryFunction {
  const char* name;
  const char* op;
  const reference::UnaryOp* arithmetic;
  absl::StatusOr<Tensor> (*allocate)(const Stream&, const Operand&);
  absl::Status (*into)(const Stream&, const Operand&, const Output&);

  Call operator()(const Argument& a) const;

  // Whether the op refuses bool, and an `out` of another dtype than its input.
  bool keeps_dtype() const { return arithmetic->integer != nullptr; }

  friend std::ostream& operator<<(std::ostream& stream,
                                  const UnaryFunction& function) {
    return stream << function.name;
  }
};

inline constexpr UnaryFunction kNeg = {"Neg", "neg", &reference::kNeg, Neg,
                                       NegInto};
inline constexpr UnaryFunction kAbs = {"Abs", "abs", &reference::kAbs, Abs,
                                       AbsInto};
inline constexpr UnaryFunction kReciprocal = {"Reciprocal", "reciprocal",
                                              &reference::kReciprocal,
                                              Reciprocal, ReciprocalInto};
inline constexpr UnaryFunction kSqrt = {"Sqrt", "sqrt", &reference::kSqrt, Sqrt,
                                        SqrtInto};
inline constexpr UnaryFunction kRsqrt = {"Rsqrt", "rsqrt", &reference::kRsqrt,
                                         Rsqrt, RsqrtInto};
inline constexpr UnaryFunction kExp = {"Exp", "exp", &reference::kExp, Exp,
                                       ExpInto};

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_POINTWISE_CALLS_H_
