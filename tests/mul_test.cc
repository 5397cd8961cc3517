#include "tests/binary_suite.h"

namespace gemops::test {
namespace {

GEMOPS_FOR_ROWS(Mul, BinarySuite, testing::Values(kMul));

class MulTest : public BinaryOpTest {};
GEMOPS_ON_ALL_BACKENDS(MulTest);

TEST_P(MulTest, Values) {
  ExpectValue(kMul, kUInt8, 200, 3, 88);
  ExpectValue(kMul, kInt64, Pow2(32) + 1, Pow2(32) + 1, Pow2(33) + 1);
  ExpectValue(kMul, kBool, true, false, false);
  ExpectValue(kMul, kFloat32, -3, 0, -0.0);
  ExpectValue(kMul, kFloat32, kInf, 0, kNaN);
}

TEST_P(MulTest, OnlyASingleBSkipsRoundingToAHalf) {
  const Array small = Full(kFloat16, {67}, 0.01);
  ExpectResult(kMul(small, 1e5), Full(kFloat16, {67}, 1000));
  ExpectResult(kMul(1e5, small), Full(kFloat16, {67}, kInf));
}

}  // namespace
}  // namespace gemops::test
