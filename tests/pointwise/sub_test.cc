#include "tests/pointwise/binary_suite.h"

namespace gemops::test {
namespace {

class SubTest : public BinaryOpTest {};
GEMOPS_ON_ALL_BACKENDS(SubTest);

TEST_P(SubTest, Values) {
  ExpectValue(kSub, kUInt8, 3, 5, 254);
  ExpectValue(kSub, kFloat32, -0.0, 0, -0.0);
  ExpectValue(kSub, kFloat64, kInf, kInf, kNaN);
}

TEST_P(SubTest, IsAddWithAlphaNegated) {
  const Array x = Vector(kInt8, {100, -3});
  ExpectResult(SubScaled(x, x, -1), Vector(kInt8, {-56, -6}));
  ExpectResult(SubScaled(x, x, 128), Vector(kInt8, {100, 125}));
  ExpectError(SubScaled(x, x, -128), kInvalidArgument, {"alpha", "int8"});
  const Array zero = Vector(kFloat32, {0});
  const Array minus_zero = Vector(kFloat32, {-0.0});
  ExpectResult(SubScaled(minus_zero, zero, 0), zero);
  ExpectResult(SubScaled(minus_zero, zero, 0.0), minus_zero);
}

TEST_P(SubTest, RefusesAnyBool) {
  ExpectError(kSub(Vector(kBool, {true}), 1.0), kUnimplemented, {"bool"});
  ExpectError(kSub(Ones({1}), true), kUnimplemented, {"bool"});
  ExpectError(SubScaled(Ones({1}), Ones({1}), true), kInvalidArgument,
              {"alpha"});
}

TEST_P(SubTest, NumbersAreNotRoundedToAHalf) {
  const Array x = Full(kFloat16, {67}, 60000);
  ExpectResult(kSub(70000.0, x), Full(kFloat16, {67}, 10000));
  ExpectResult(kSub(x, 70000.0), Full(kFloat16, {67}, -10000));
}

}  // namespace
}  // namespace gemops::test
