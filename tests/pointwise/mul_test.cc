#include "tests/pointwise/binary_suite.h"

namespace gemops::test {
namespace {

class MulTest : public BinaryOpTest {};
GEMOPS_ON_ALL_BACKENDS(MulTest);

TEST_P(MulTest, Values) {
  ExpectValue(kMul, kUInt8, 200, 3, 88);
  ExpectValue(kMul, kInt64, Pow2(32) + 1, Pow2(32) + 1, Pow2(33) + 1);
  ExpectValue(kMul, kBool, true, false, false);
  ExpectValue(kMul, kFloat32, -3, 0, -0.0);
  ExpectValue(kMul, kFloat32, kInf, 0, kNaN);
}

TEST_P(MulTest, NumbersAreNotRoundedToAHalf) {
  const Array small = Full(kFloat16, {67}, 0.01);
  for (const Argument& number :
       {Argument(1e5), Argument(ZeroDim(kFloat32, 1e5))}) {
    ExpectResult(kMul(small, number), Full(kFloat16, {67}, 1000));
    ExpectResult(kMul(number, small), Full(kFloat16, {67}, 1000));
  }
  const Array x = Vector(kFloat16, {0x1p-9, -3.0 / 64});
  const Array scale = ZeroDim(kFloat32, 0x1p18);
  ExpectResult(kMul(x, scale), Vector(kFloat16, {512, -12288}));
  ExpectResult(kMul(scale, x), Vector(kFloat16, {512, -12288}));
}

// Its copy is dense, so it has a say in the order, which the original has not.
TEST_P(MulTest, AConvertedOperandLaysOutTheResultAsItsCopyWould) {
  const Array transposed = Iota(kFloat32, Arrange({3, 4}, kTransposed));
  ExpectNewMatch(kMul(Iota(kBool, {{3, 4}, {1, 0}}), transposed), Dims{4, 1});
  ExpectNewMatch(kMul(Iota(kFloat32, {{3, 4}, {1, 0}}), transposed),
                 Dims{1, 3});
}

TEST_P(MulTest, AlikeOperandsHandOnTheStridesOfUnitDims) {
  const Array x = Iota(kFloat32, {{3, 1, 4}, {1, 100, 3}});
  ExpectNewMatch(kMul(x, x), Dims{1, 100, 3});
}

}  // namespace
}  // namespace gemops::test
