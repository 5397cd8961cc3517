#include "tests/pointwise/binary_suite.h"

namespace gemops::test {
namespace {

class MinimumTest : public BinaryOpTest {};
GEMOPS_ON_ALL_BACKENDS(MinimumTest);

TEST_P(MinimumTest, Values) {
  ExpectValue(kMinimum, kInt8, 3, -128, -128);
  ExpectValue(kMinimum, kBool, true, false, false);
  ExpectValue(kMinimum, kFloat16, -kInf, kNaN, kNaN);
  ExpectValue(kMinimum, kFloat64, kNaN, -kInf, kNaN);
  ExpectValue(kMinimum, kFloat32, 0, -0.0, 0);
}

}  // namespace
}  // namespace gemops::test
