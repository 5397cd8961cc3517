#include <cstdint>

#include "tests/reduce/calls.h"
#include "tests/reduce/reduction_suite.h"
#include "tests/support/generate.h"

namespace gemops::test {
namespace {

constexpr Reduction kSum = {"Sum",
                            [](const Array& input, DimSpan dims, bool keepdim) {
                              return SumOf(input, dims, keepdim);
                            }};
GEMOPS_FOR_ROWS(Sum, ReductionSuite, testing::Values(kSum));

class SumTest : public OpTest {};
GEMOPS_ON_ALL_BACKENDS(SumTest);

TEST_P(SumTest, IntsGiveInt64) {
  ExpectResult(SumOf(UntidyBools({512})), ZeroDim(kInt64, 510));
  for (const DType dtype : {kUInt8, kInt8, kInt16, kInt32}) {
    for (const Number value : {Lowest(dtype), Highest(dtype)}) {
      const Array input = Full(dtype, {9000, 32}, value);
      ExpectResult(SumOf(input), ZeroDim(kInt64, value.as<int64_t>() * 288000));
      ExpectResult(SumOf(input, {0}),
                   Full(kInt64, {32}, value.as<int64_t>() * 9000));
    }
  }
  ExpectResult(SumOf(Vector(kInt64, {Highest(kInt64), 1})),
               ZeroDim(kInt64, Lowest(kInt64)));
}

TEST_P(SumTest, StartsFromPositiveZero) {
  ExpectResult(SumOf(Vector(kFloat32, {-0.0})), ZeroDim(kFloat32, 0));
  ExpectResult(SumOf(Full(kInt32, {2, 0}, 1), {1}), Vector(kInt64, {0, 0}));
}

TEST_P(SumTest, HalvesAddUpWide) {
  ExpectResult(SumOf(Full(kBFloat16, {4096}, 1)), ZeroDim(kBFloat16, 4096));
  ExpectResult(SumOf(Vector(kFloat16, {60000, 60000, -60000})),
               ZeroDim(kFloat16, 60000));
}

TEST_P(SumTest, InputConvertsToDTypeFirst) {
  const auto expect = [&](const Array& input, DType dtype, Number sum) {
    ExpectResult(SumOf(input, {}, false, dtype), ZeroDim(dtype, sum));
    ExpectWritten(SumOf(input), ZeroDim(dtype, sum));
  };
  expect(Vector(kFloat32, {0.6, 0.6}), kInt32, 0);
  expect(Vector(kInt64, {1, -1}), kBool, true);
  expect(Vector(kInt64, {100, 100}), kInt8, -56);
  expect(Vector(kFloat32, {70000, -69000}), kFloat16, kNaN);
}

TEST_P(SumTest, EveryPairOfDTypes) {
  Generator random(1);
  for (const DType from : kAllDTypes) {
    const Array input = random.Data(from, Arrange({70, 130}), Mix::kOrdinary);
    for (const DType to : kAllDTypes) {
      for (const int dim : {0, 1}) ExpectMatch(SumOf(input, {dim}, false, to));
    }
  }
}

TEST_P(SumTest, RefusesBadDTypes) {
  ExpectRefused(SumOf(Ones({2}), {}, false, kInt32), {ZeroDim(kInt64, 0)},
                {"int32", "int64"});
  ExpectError(SumOf(Ones({2}), {}, false, DType{99}), kInvalidArgument, {"99"});
}

}  // namespace
}  // namespace gemops::test
