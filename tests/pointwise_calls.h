// The pointwise ops, as Calls: `kFloorDiv(array, 3)`.

#ifndef GEMOPS_TESTS_POINTWISE_CALLS_H_
#define GEMOPS_TESTS_POINTWISE_CALLS_H_

#include <concepts>
#include <optional>
#include <ostream>

#include "gemops/pointwise/div.h"
#include "gemops/pointwise/remainder.h"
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

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_POINTWISE_CALLS_H_
