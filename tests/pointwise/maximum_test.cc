#include "tests/pointwise/binary_suite.h"

namespace gemops::test {
namespace {

class MaximumTest : public BinaryOpTest {};
GEMOPS_ON_ALL_BACKENDS(MaximumTest);

TEST_P(MaximumTest, Values) {
  ExpectValue(kMaximum, kUInt8, 200, 3, 200);
  ExpectValue(kMaximum, kInt64, Pow2(53), Pow2(53) + 1, Pow2(53) + 1);
  ExpectValue(kMaximum, kBool, false, true, true);
  ExpectValue(kMaximum, kFloat32, kInf, kNaN, kNaN);
  ExpectValue(kMaximum, kBFloat16, kNaN, kInf, kNaN);
  ExpectValue(kMaximum, kFloat64, -0.0, 0, -0.0);
}

}  // namespace
}  // namespace gemops::test
