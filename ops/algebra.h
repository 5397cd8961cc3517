// What a compiler may assume of an op's arithmetic. Free of Abseil, for the
// GPU's compilers.

#ifndef GEMOPS_OPS_ALGEBRA_H_
#define GEMOPS_OPS_ALGEBRA_H_

#include <cstdint>

namespace gemops {

// Says that a pointwise functor of (a, b) is exactly one rounded operation.
enum class Algebra : uint8_t {
  kOther,
  kAdd,       // a + b
  kSubtract,  // a - b
  kMultiply,  // a * b
  kDivide,    // a / b
};

// How a reduction combines two partial results. kMax and kMin propagate NaN.
enum class ReduceOp : uint8_t { kSum, kMax, kMin };

}  // namespace gemops

#endif  // GEMOPS_OPS_ALGEBRA_H_
