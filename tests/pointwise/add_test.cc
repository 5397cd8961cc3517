#include "tests/pointwise/binary_suite.h"

namespace gemops::test {
namespace {

class AddTest : public BinaryOpTest {};
GEMOPS_ON_ALL_BACKENDS(AddTest);

TEST_P(AddTest, Values) {
  ExpectValue(kAdd, kInt8, 100, 100, -56);
  ExpectValue(kAdd, kBool, true, true, true);
  ExpectValue(kAdd, kFloat32, -0.0, -0.0, -0.0);
  ExpectValue(kAdd, kFloat32, kInf, -kInf, kNaN);
}

TEST_P(AddTest, NumbersAreNotRoundedToAHalf) {
  for (const int64_t length : {1, 67, 4096}) {
    const Array x = Full(kFloat16, {length}, -60000);
    const Array sum = Full(kFloat16, {length}, 10000);
    for (const Argument& number :
         {Argument(70000.0), Argument(70000), Argument(ZeroDim(kInt32, 70000)),
          OnHost(ZeroDim(kFloat64, 70000))}) {
      ExpectResult(kAdd(x, number), sum);
      ExpectResult(kAdd(number, x), sum);
    }
    ExpectResult(kAdd(Full(kBFloat16, {length}, -1), 1.001),
                 Full(kBFloat16, {length}, 0x1.06p-10));
  }
  // A tensor with dims is, even if it has one element.
  ExpectResult(kAdd(Vector(kFloat16, {-60000}), Vector(kInt32, {70000})),
               Vector(kFloat16, {kInf}));
}

TEST_P(AddTest, AlphaConvertsToTheComputingTypeAndIsFused) {
  struct Row {
    DType dtype;
    Number a, b, alpha, sum;
  };
  for (const auto& [dtype, a, b, alpha, sum] : {
           Row{kFloat32, -1, 10, 0.1, 0x1p-26},
           Row{kFloat64, -1, 10, 0.1, 0x1p-54},
           Row{kFloat16, 0x1p-6, 0x1p15, 0x1p-26, 0x1p-6 + 0x1p-11},
           Row{kFloat16, 0, 0.5, 1e5, 49984},
           Row{kBFloat16, -1, 10, 0.1, 0x1p-26},
           Row{kFloat32, 1, kInf, 0, kNaN},
           Row{kUInt8, 200, 200, -255, 144},
           Row{kInt64, 1, 3, Pow2(60), 3 * Pow2(60) + 1},
           Row{kBool, false, true, 256, true},
           Row{kBool, false, true, false, false},
       }) {
    ExpectResult(AddScaled(Full(dtype, {67}, a), Full(dtype, {67}, b), alpha),
                 Full(dtype, {67}, sum));
  }
}

TEST_P(AddTest, AlphaMustSuitTheResult) {
  const auto refuses = [&](DType dtype, Number alpha) {
    const Array x = Full(dtype, {0}, 1);
    ExpectError(AddScaled(x, x, alpha), kInvalidArgument, {"alpha"});
  };
  refuses(kInt32, 1.0);
  refuses(kBool, 1.0);
  refuses(kInt32, true);
  refuses(kFloat32, true);
  refuses(kInt8, 128);
  refuses(kUInt8, -256);
  refuses(kFloat16, 1e39);
  refuses(kFloat32, 1e39);
}

}  // namespace
}  // namespace gemops::test
