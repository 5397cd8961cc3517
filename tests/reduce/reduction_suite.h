// The tests that every reduction must pass. An op joins with one row:
//
//   GEMOPS_FOR_ROWS(Sum, ReductionSuite, testing::Values(Reduction{...}));

#ifndef GEMOPS_TESTS_REDUCE_REDUCTION_SUITE_H_
#define GEMOPS_TESTS_REDUCE_REDUCTION_SUITE_H_

#include <ostream>

#include "tests/support/harness.h"

namespace gemops::test {

struct Reduction {
  enum Arity { kNoDim, kOneDim, kAnyDims };

  const char* name;
  // Ignores the arguments that the op lacks.
  Call (*call)(const Array& input, DimSpan dims, bool keepdim);
  Arity arity = kAnyDims;
  // Whether there is a result for no elements.
  bool has_identity = true;
  bool takes_bool = true;

  friend std::ostream& operator<<(std::ostream& stream, const Reduction& row) {
    return stream << row.name;
  }
};

class ReductionSuite : public TableTest<Reduction> {
 protected:
  // Whether the op can reduce `dims` of a tensor of `sizes`.
  bool Accepts(DimSpan sizes, DimSpan dims) const;

  // Compares with the reference, if the op accepts the arguments.
  void Check(const Array& input, DimSpan dims,
             Arrangement out = kRowMajor) const;
};

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_REDUCE_REDUCTION_SUITE_H_
