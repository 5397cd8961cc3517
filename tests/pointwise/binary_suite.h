// The tests that every binary op must pass. conformance_test.cc runs them on
// each such op of the table.

#ifndef GEMOPS_TESTS_POINTWISE_BINARY_SUITE_H_
#define GEMOPS_TESTS_POINTWISE_BINARY_SUITE_H_

#include <optional>

#include "tests/pointwise/calls.h"
#include "tests/support/harness.h"

namespace gemops::test {

class BinarySuite : public TableTest<BinaryFunction> {
 protected:
  // The call, with each zero in `b` that would be an error replaced by 1;
  // nothing if the op refuses these dtypes.
  std::optional<Call> ValidCall(const Argument& a, Argument b) const;

  // Compares ValidCall, if there is one, with the reference.
  void Check(const Argument& a, const Argument& b,
             Arrangement out = kRowMajor) const;
  void CheckInto(const Argument& a, const Argument& b, const Array& out) const;
};

// A fixture for one binary op's literal values.
class BinaryOpTest : public OpTest {
 protected:
  // `function(a, b)` is `result`, alone and in whole vectors.
  void ExpectValue(const BinaryFunction& function, DType dtype, Number a,
                   Number b, Number result) const;

  // The call or the stream reports a division by zero, and then is usable.
  void ExpectZeroDivision(const Call& call) const;
};

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_POINTWISE_BINARY_SUITE_H_
