// The reference for the pointwise ops that are neither a UnaryOp nor a
// BinaryOp: a line of arithmetic each, in a wider type.

#ifndef GEMOPS_TESTS_REFERENCE_FORMULAS_H_
#define GEMOPS_TESTS_REFERENCE_FORMULAS_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "gemops/ops/op.h"
#include "tests/reference/reference.h"

namespace gemops::reference {

// It holds every int64 too, on x86 and on ARM.
using Real = long double;

struct Value {
  Value(Real value, Real terms = 0) : value(value), terms(terms) {}  // NOLINT

  Real value;
  // The size of what was summed to get it, if that may cancel.
  Real terms;
};

struct Formula {
  std::string_view name;
  // Given the op's arguments in order: a flag is 0 or 1, any word 1, and one
  // that is absent NaN. `x[-1]` is the number of bits of an int result.
  Value (*apply)(const Real* x);
  // The error allowed, in units of the larger of the value and its terms.
  double ulps = 0;
  // Whether it holds only for ordinary operands, where no step overflows.
  bool ordinary = false;
  bool gives_bool = false;
};

// Null if there is none of that name.
const Formula* FindFormula(std::string_view name);

Expected ByFormula(const Formula& formula, const Op& op,
                   const Argument* arguments, std::optional<DType> out);

}  // namespace gemops::reference

#endif  // GEMOPS_TESTS_REFERENCE_FORMULAS_H_
