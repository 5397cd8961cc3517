#include <vector>

#include "tests/pointwise/binary_suite.h"
#include "tests/pointwise/calls.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

class RemainderTest : public BinaryOpTest {};
GEMOPS_ON_ALL_BACKENDS(RemainderTest);

TEST_P(RemainderTest, SpecialFloats) {
  struct Row {
    double a, b, remainder;
  };
  const std::vector<Row> rows = {
      {5, 0, kNaN},          {5, -0.0, kNaN}, {0, 0, kNaN},
      {kInf, kInf, kNaN},    {kInf, 3, kNaN}, {-kInf, 3, kNaN},
      {5, kInf, 5},          {-5, -kInf, -5}, {-5, kInf, kInf},
      {5, -kInf, -kInf},     {-0.0, 3, -0.0}, {0, -3, 0},
      {-6, 3, -0.0},         {6, -3, 0},      {-1e-30, 1, 1},
      {3e38, 0.5, 0},        {kNaN, 1, kNaN}, {1, kNaN, kNaN},
      {1, 0.1, 0.099999987},
  };
  for (const Row& row : rows) {
    ExpectValue(kRemainder, kFloat32, row.a, row.b, row.remainder);
  }
}

TEST_P(RemainderTest, HasTheDivisorsSign) {
  for (const DType dtype : {kInt8, kInt64, kFloat16, kFloat64}) {
    ExpectResult(kRemainder(Vector(dtype, {7, -7, 7, -7}),
                            Vector(dtype, {3, 3, -3, -3})),
                 Vector(dtype, {1, 2, -2, -1}));
  }
}

TEST_P(RemainderTest, IsExactForHugeQuotients) {
  ExpectResult(kRemainder(Vector(kFloat32, {1e20}), 7), Vector(kFloat32, {3}));
  ExpectResult(kRemainder(Full(kFloat32, {64}, 0x1p126), 3.0 / 1024),
               Full(kFloat32, {64}, 1.0 / 1024));
  ExpectValue(kRemainder, kFloat32, 0x1p126, 3.0 / 1024, 1.0 / 1024);
}

TEST_P(RemainderTest, LowestByMinusOneIsZero) {
  for (const DType dtype : {kInt8, kInt16, kInt32, kInt64}) {
    ExpectValue(kRemainder, dtype, Lowest(dtype), -1, 0);
  }
}

TEST_P(RemainderTest, TwoScalars) {
  ExpectResult(kRemainder(-7, 2), ZeroDim(kInt64, 1));
  ExpectResult(kRemainder(0.3, 0.1), ZeroDim(kFloat32, 0x1p-27));
  ExpectResult(kRemainder(6.0, -3), ZeroDim(kFloat32, 0));
}

TEST_P(RemainderTest, OperandsConvertToTheResultTypeFirst) {
  ExpectResult(kRemainder(Vector(kUInt8, {200}), -3), Vector(kUInt8, {200}));
  ExpectResult(kRemainder(Vector(kFloat16, {1}), 0.1),
               Vector(kFloat16, {0x1p-12}));
  ExpectResult(kRemainder(Vector(kFloat16, {-3000}), 1e5),
               Vector(kFloat16, {kInf}));
}

TEST_P(RemainderTest, InPlaceMustNotLowerTheKind) {
  const Array x = Vector(kInt64, {7});
  ExpectRefused(kRemainder(x, 2.5), {x}, {"float32", "int64"});
}

TEST_P(RemainderTest, IntegerZeroDivisor) {
  for (const DType dtype : kInts) {
    const Array a = Vector(dtype, {1, 2});
    ExpectZeroDivision(kRemainder(a, Vector(dtype, {1, 0})));
    ExpectRefused(kRemainder(a, 0), {Blank(dtype, Arrange({2}))},
                  {"ZeroDivisionError"});
  }
}

TEST_P(RemainderTest, RefusesBools) {
  const Array truth = Vector(kBool, {true});
  ExpectError(kRemainder(truth, truth), kUnimplemented, {"bool"});
}

}  // namespace
}  // namespace gemops::test
