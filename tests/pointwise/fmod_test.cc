#include "tests/pointwise/binary_suite.h"

namespace gemops::test {
namespace {

class FmodTest : public BinaryOpTest {};
GEMOPS_ON_ALL_BACKENDS(FmodTest);

TEST_P(FmodTest, HasTheDividendsSign) {
  for (const DType dtype : {kInt8, kInt64, kFloat16, kFloat64}) {
    ExpectResult(
        kFmod(Vector(dtype, {7, -7, 7, -7}), Vector(dtype, {3, 3, -3, -3})),
        Vector(dtype, {1, -1, 1, -1}));
  }
}

TEST_P(FmodTest, EdgeValues) {
  ExpectValue(kFmod, kFloat32, -6, 3, -0.0);
  ExpectValue(kFmod, kFloat32, -5, kInf, -5);
  ExpectValue(kFmod, kFloat32, 5, 0, kNaN);
  ExpectValue(kFmod, kFloat32, 1, 0.1, 0.099999987);
  ExpectValue(kFmod, kFloat32, 0x1p126, 3.0 / 1024, 1.0 / 1024);
  ExpectValue(kFmod, kInt64, Lowest(kInt64), -1, 0);
}

TEST_P(FmodTest, RefusesZeroDivisorsAndBools) {
  const Array a = Vector(kInt32, {1, 2});
  ExpectZeroDivision(kFmod(a, Vector(kInt32, {1, 0})));
  ExpectRefused(kFmod(a, 0), {a}, {"ZeroDivisionError"});
  ExpectError(kFmod(true, true), kUnimplemented, {"bool"});
}

}  // namespace
}  // namespace gemops::test
