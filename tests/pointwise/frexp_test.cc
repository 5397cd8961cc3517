#include <cmath>
#include <utility>

#include "gemops/pointwise/decomposition.h"
#include "tests/pointwise/calls.h"
#include "tests/support/generate.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

Call FrexpOf(const Array& a) {
  Call call = CallOf(*FindOp("frexp", 2), {a});
  call.allocate = [](const Stream& stream, Views in) -> Tensors {
    auto parts = Frexp(stream, in[0]);
    if (!parts.ok()) return parts.status();
    return AsTensors(
        ValuesAndIndices{std::move(parts->first), std::move(parts->second)});
  };
  return call;
}

class FrexpTest : public OpTest {};
GEMOPS_ON_ALL_BACKENDS(FrexpTest);

TEST_P(FrexpTest, SpecialValues) {
  for (const DType dtype : kFloats) {
    ExpectResults(FrexpOf(Vector(dtype, {1, -6, 0.375, -0.0, -kInf, kNaN})),
                  {Vector(dtype, {0.5, -0.75, 0.75, -0.0, -kInf, kNaN}),
                   Vector(kInt32, {1, 3, -1, 0, 0, 0})});
  }
}

TEST_P(FrexpTest, EndsOfTheRange) {
  const auto expect = [&](DType dtype, int least, int greatest) {
    ExpectResults(
        FrexpOf(Vector(dtype, {std::ldexp(1, least), std::ldexp(1, greatest)})),
        {Vector(dtype, {0.5, 0.5}), Vector(kInt32, {least + 1, greatest + 1})});
  };
  expect(kFloat16, -24, 15);
  expect(kBFloat16, -133, 127);
  expect(kFloat32, -149, 127);
  expect(kFloat64, -1074, 1023);
}

TEST_P(FrexpTest, EveryLayout) {
  Generator generator(1);
  for (const DType dtype : kFloats) {
    for (const Arrangement odd : kAllArrangements) {
      const Dims sizes = {3, 37, 70};
      const Call dense =
          FrexpOf(generator.Data(dtype, Arrange(sizes), Mix::kWild));
      ExpectMatch(
          FrexpOf(generator.Data(dtype, Arrange(sizes, odd), Mix::kWild)));
      ExpectMatch(dense, odd);
      ExpectMatch(dense, {Blank(dtype, Arrange(sizes)),
                          Blank(kInt32, Arrange(sizes, odd))});
    }
  }
}

TEST_P(FrexpTest, InPlace) {
  const Array x = Generator(1).Data(kFloat32, Arrange({100003}), Mix::kWild);
  ExpectMatch(FrexpOf(x), {x, Blank(kInt32, Arrange(x.sizes()))});
}

TEST_P(FrexpTest, Refusals) {
  ExpectError(FrexpOf(Vector(kInt32, {1})), absl::StatusCode::kUnimplemented,
              {"int32"});
  const Call call = FrexpOf(Vector(kFloat32, {1, 2}));
  const Array mantissa = Blank(kFloat32, Arrange({2}));
  const Array exponent = Blank(kInt32, Arrange({2}));
  ExpectRefused(call, {Blank(kFloat64, Arrange({2})), exponent}, {"float64"});
  ExpectRefused(call, {mantissa, Blank(kInt64, Arrange({2}))}, {"int64"});
  ExpectRefused(call, {mantissa, mantissa.Alias(kInt32, Arrange({2}))},
                {"overlap"});
}

}  // namespace
}  // namespace gemops::test
