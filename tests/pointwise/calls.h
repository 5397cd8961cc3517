// The pointwise ops, as Calls: `kFloorDiv(array, 3)`.

#ifndef GEMOPS_TESTS_POINTWISE_CALLS_H_
#define GEMOPS_TESTS_POINTWISE_CALLS_H_

#include <concepts>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "gemops/pointwise/add.h"
#include "gemops/pointwise/arithmetic.h"
#include "gemops/pointwise/div.h"
#include "gemops/pointwise/division.h"
#include "gemops/pointwise/elementary.h"
#include "gemops/pointwise/sub.h"
#include "gemops/table/table.h"
#include "tests/reference/reference.h"
#include "tests/support/array.h"
#include "tests/support/call.h"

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

// A call through the op table. `last` is the argument after the operands, for
// an op that has one.
Call CallOf(const Op& op, const std::vector<Argument>& operands,
            const gemops::Argument& last = {});

// The same with a plain value for each other parameter, or with `defaults` only
// for those that have none. `arrays` are used in turn, over and over, and a
// condition is `mask`.
Call PlainCallOf(const Op& op, const std::vector<Array>& arrays,
                 const Array& mask, bool defaults = false);

// A reduction over `dims`, with any `number` as its order or its correction,
// and otherwise its defaults.
Call CallOver(const Op& op, const Array& x, DimSpan dims,
              std::optional<double> number = std::nullopt);

// An op with two operands, and a value for any other argument.
struct BinaryFunction {
  Call operator()(const Argument& a, const Argument& b) const;
  DType ResultType(const Argument& a, const Argument& b) const;
  const reference::BinaryOp& arithmetic() const;

  friend std::ostream& operator<<(std::ostream& stream,
                                  const BinaryFunction& function) {
    return stream << function.name;
  }

  std::string_view name;
  std::string_view op = name;
  gemops::Argument last = {};
  // The C++ functions to call, or null to go through the table.
  absl::StatusOr<Tensor> (*allocate)(const Stream&, const Operand&,
                                     const Operand&) = nullptr;
  absl::Status (*into)(const Stream&, const Operand&, const Operand&,
                       const Output&) = nullptr;
};

inline constexpr BinaryFunction kTrueDiv = {
    "div",
    "div",
    {},
    [](const Stream& stream, const Operand& a, const Operand& b) {
      return Div(stream, a, b);
    },
    DivInto};
inline constexpr BinaryFunction kTruncDiv = {
    "div_trunc", "div", std::string_view("trunc"), TruncDiv, TruncDivInto};
inline constexpr BinaryFunction kFloorDiv = {
    "div_floor", "div", std::string_view("floor"), FloorDiv, FloorDivInto};
inline constexpr BinaryFunction kRemainder = {
    .name = "remainder", .allocate = Remainder, .into = RemainderInto};
inline constexpr BinaryFunction kFmod = {
    .name = "fmod", .allocate = Fmod, .into = FmodInto};
inline constexpr BinaryFunction kMul = {
    .name = "mul", .allocate = Mul, .into = MulInto};
inline constexpr BinaryFunction kMaximum = {
    .name = "maximum", .allocate = Maximum, .into = MaximumInto};
inline constexpr BinaryFunction kMinimum = {
    .name = "minimum", .allocate = Minimum, .into = MinimumInto};
inline constexpr BinaryFunction kAdd = {
    "add",
    "add",
    {},
    [](const Stream& stream, const Operand& a, const Operand& b) {
      return Add(stream, a, b);
    },
    AddInto};
inline constexpr BinaryFunction kSub = {
    "sub",
    "sub",
    {},
    [](const Stream& stream, const Operand& a, const Operand& b) {
      return Sub(stream, a, b);
    },
    SubInto};
inline const BinaryFunction kAddThrice = {"add_thrice", "add", Operand(3)};
inline const BinaryFunction kSubThrice = {"sub_thrice", "sub", Operand(3)};

// Add and sub with any alpha.
Call AddScaled(const Array& a, const Array& b, Number alpha);
Call SubScaled(const Array& a, const Array& b, Number alpha);

struct UnaryFunction {
  Call operator()(const Argument& a) const;
  const reference::UnaryOp& arithmetic() const;

  // Whether the op refuses bool, and an `out` of another dtype than its input.
  bool keeps_dtype() const { return arithmetic().integer != nullptr; }

  friend std::ostream& operator<<(std::ostream& stream,
                                  const UnaryFunction& function) {
    return stream << function.name;
  }

  std::string_view name;
  // As for a BinaryFunction.
  absl::StatusOr<Tensor> (*allocate)(const Stream&, const Operand&) = nullptr;
  absl::Status (*into)(const Stream&, const Operand&, const Output&) = nullptr;
};

inline constexpr UnaryFunction kNeg = {"neg", Neg, NegInto};
inline constexpr UnaryFunction kAbs = {"abs", Abs, AbsInto};
inline constexpr UnaryFunction kReciprocal = {"reciprocal", Reciprocal,
                                              ReciprocalInto};
inline constexpr UnaryFunction kSqrt = {"sqrt", Sqrt, SqrtInto};
inline constexpr UnaryFunction kRsqrt = {"rsqrt", Rsqrt, RsqrtInto};
inline constexpr UnaryFunction kExp = {"exp", Exp, ExpInto};

// How many operands a pointwise op takes.
int OperandCount(const Op& op);

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_POINTWISE_CALLS_H_
