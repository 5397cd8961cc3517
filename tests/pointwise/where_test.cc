#include <cstdint>

#include "gemops/pointwise/selection.h"
#include "tests/pointwise/calls.h"
#include "tests/support/generate.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

Call WhereOf(const Argument& condition, const Argument& a, const Argument& b) {
  return CallOf(*FindOp("where"), {condition, a, b});
}

class WhereTest : public OpTest {
 protected:
  Array Data(DType dtype, DimSpan sizes, Arrangement arrangement = kRowMajor) {
    return generator_.Data(dtype, Arrange(sizes, arrangement), Mix::kWild);
  }

 private:
  Generator generator_ = Generator(1);
};
GEMOPS_ON_ALL_BACKENDS(WhereTest);

TEST_P(WhereTest, Picks) {
  const Array condition = Vector(kBool, {true, false, true, false});
  const Array a = Vector(kFloat32, {-0.0, kNaN, kInf, 4});
  ExpectResult(WhereOf(condition, a, Vector(kInt64, {5, 6, 7, 8})),
               Vector(kFloat32, {-0.0, 6, kInf, 8}));
  ExpectResult(WhereOf(condition, 1, 0), Vector(kInt64, {1, 0, 1, 0}));
  ExpectResult(WhereOf(false, 1, a), a);
}

TEST_P(WhereTest, RoundsANumberToAHalf) {
  ExpectResult(
      WhereOf(Vector(kBool, {true, false}), Vector(kFloat16, {1, 2}), -70000.0),
      Vector(kFloat16, {1, -kInf}));
}

TEST_P(WhereTest, EveryPairOfDTypes) {
  for (const DType a : kAllDTypes) {
    for (const DType b : kAllDTypes) {
      ExpectMatch(WhereOf(Data(kBool, {333}), Data(a, {333}), Data(b, {333})));
    }
  }
}

TEST_P(WhereTest, EveryLayoutOfEachOperand) {
  for (const DType dtype : {kUInt8, kBFloat16, kFloat32, kInt64}) {
    for (const Arrangement odd : kAllArrangements) {
      const Dims sizes = {3, 37, 70};
      const Array condition = Data(kBool, sizes);
      const Array x = Data(dtype, sizes);
      ExpectMatch(WhereOf(Data(kBool, sizes, odd), x, Data(dtype, sizes)));
      ExpectMatch(WhereOf(condition, Data(dtype, sizes, odd), x));
      ExpectMatch(WhereOf(condition, x, Data(dtype, sizes, odd)));
      ExpectMatch(WhereOf(condition, x, 3), odd);
    }
  }
}

TEST_P(WhereTest, Broadcasts) {
  for (const DType dtype : {kInt8, kFloat16, kFloat32, kFloat64}) {
    for (const int64_t row : {1, 3, 64, 1001}) {
      const Array x = Data(dtype, {5, 9, row});
      ExpectMatch(WhereOf(Data(kBool, {9, row}), x, -1));
      ExpectMatch(WhereOf(Data(kBool, {5, 1, 1}), x, Data(dtype, {row})));
      ExpectMatch(WhereOf(Data(kBool, {row}), Data(dtype, {9, 1}), x));
      ExpectMatch(WhereOf(Data(kBool, {}), Data(dtype, {}), x));
    }
  }
}

TEST_P(WhereTest, InPlace) {
  const Array x = Data(kFloat32, {100003});
  ExpectMatch(WhereOf(Data(kBool, x.sizes()), x, 0), {x});
}

TEST_P(WhereTest, Refusals) {
  const Array x = Data(kFloat32, {4});
  ExpectError(WhereOf(Data(kUInt8, {4}), x, x), kInvalidArgument,
              {"condition", "uint8"});
  ExpectError(WhereOf(Data(kBool, {3}), x, x), kInvalidArgument,
              {"condition has sizes [3]", "broadcast"});
  ExpectRefused(WhereOf(Data(kBool, {4}), x, x),
                {Blank(kFloat64, Arrange({4}))}, {"float64"});
}

TEST(WhereFunctionTest, TakesNumbers) {
  EXPECT_OK(reference::Check(reference::Same(ZeroDim(kFloat32, 2.5).view()),
                             Where(Stream(), false, 1, 2.5).value()));
}

}  // namespace
}  // namespace gemops::test
