// The tests that every unary op must pass. conformance_test.cc runs them on
// each such op of the table.

#ifndef GEMOPS_TESTS_POINTWISE_UNARY_SUITE_H_
#define GEMOPS_TESTS_POINTWISE_UNARY_SUITE_H_

#include <utility>
#include <vector>

#include "tests/pointwise/calls.h"
#include "tests/support/harness.h"

namespace gemops::test {

class UnarySuite : public TableTest<UnaryFunction> {
 protected:
  bool Takes(DType dtype) const {
    return dtype != kBool || !row().keeps_dtype();
  }

  // Compares with the reference, if the op takes the dtype.
  void Check(const Array& a, Arrangement out = kRowMajor) const;
};

// The greatest error in ULPs over the whole range of a float dtype: on every
// half, or on a million values spread evenly over the bit patterns and a
// million over [-span, span]. Where `exact` rounds to NaN or an infinity, any
// other result is an infinite error.
double WorstUlps(const Stream& stream, const UnaryFunction& function,
                 DType dtype, long double (*exact)(long double), double span);

// A fixture for one unary op's literal values and accuracy.
class UnaryOpTest : public OpTest {
 protected:
  // `function` maps the first of each pair to the second, in whole vectors too.
  void ExpectValues(const UnaryFunction& function, DType dtype,
                    const std::vector<std::pair<Number, Number>>& pairs) const;
};

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_POINTWISE_UNARY_SUITE_H_
