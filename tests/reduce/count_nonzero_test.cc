#include "tests/reduce/calls.h"
#include "tests/reduce/reduction_suite.h"
#include "tests/reference/number.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

constexpr Reduction kCountNonzero = {
    "CountNonzero", [](const Array& input, DimSpan dims, bool) {
      return CountNonzeroOf(input, dims);
    }};
GEMOPS_FOR_ROWS(CountNonzero, ReductionSuite, testing::Values(kCountNonzero));

class CountNonzeroTest : public OpTest {};
GEMOPS_ON_ALL_BACKENDS(CountNonzeroTest);

TEST_P(CountNonzeroTest, NegativeDimCountsFromTheEnd) {
  const Array input = Values(kInt64, {2, 3}, {1, 0, 2, 0, 0, 3});
  ExpectResult(CountNonzeroOf(input, {-1}), Vector(kInt64, {2, 1}));
  ExpectResult(CountNonzeroOf(input, {-2}), Vector(kInt64, {1, 0, 2}));
}

TEST_P(CountNonzeroTest, SeveralDimsOrAll) {
  ExpectResult(CountNonzeroOf(Ones({2, 3, 4}), {0, 2}),
               Vector(kInt64, {8, 8, 8}));
  ExpectResult(CountNonzeroOf(Ones({2, 3}), {}), ZeroDim(kInt64, 6));
}

TEST_P(CountNonzeroTest, WritesOneCountForEachRow) {
  ExpectResult(CountNonzeroOf(Ones({241, 2}), {1}), Full(kInt64, {241}, 2));
}

TEST_P(CountNonzeroTest, EmptyReductionGivesZero) {
  ExpectResult(CountNonzeroOf(Ones({2, 0}), {1}), Vector(kInt64, {0, 0}));
  ExpectResult(CountNonzeroOf(Ones({2, 0}), {0}), Vector(kInt64, {}));
  ExpectResult(CountNonzeroOf(Ones({0})), ZeroDim(kInt64, 0));
}

TEST_P(CountNonzeroTest, ZeroDimInput) {
  for (const Dims& dims : {Dims{}, Dims{0}, Dims{-1}}) {
    ExpectResult(CountNonzeroOf(ZeroDim(kInt64, 3), dims), ZeroDim(kInt64, 1));
  }
}

TEST_P(CountNonzeroTest, OnlyTheTwoZerosAreZero) {
  for (const DType dtype : kFloats) {
    const double denormal = reference::FormatOf(dtype).denorm_min();
    ExpectResult(CountNonzeroOf(Vector(
                     dtype, {0.0, -0.0, kNaN, kInf, denormal, -denormal})),
                 ZeroDim(kInt64, 4));
  }
  for (const DType dtype : kHalves) {
    ExpectResult(CountNonzeroOf(EveryBitPattern(dtype)),
                 ZeroDim(kInt64, 65534));
  }
}

TEST_P(CountNonzeroTest, AnIntsSignBitCounts) {
  for (const DType dtype : {kInt8, kInt16, kInt32, kInt64}) {
    ExpectResult(CountNonzeroOf(Full(dtype, {200}, Lowest(dtype))),
                 ZeroDim(kInt64, 200));
  }
}

TEST_P(CountNonzeroTest, AnyNonZeroBoolByteCountsOnce) {
  ExpectResult(CountNonzeroOf(UntidyBools({512})), ZeroDim(kInt64, 510));
}

TEST_P(CountNonzeroTest, RefusesBadDims) {
  ExpectError(CountNonzeroOf(Ones({2, 3}), {2}), kOutOfRange, {"dim", "2"});
  ExpectError(CountNonzeroOf(Ones({2, 3}), {0, -3}), kOutOfRange, {"-3"});
  ExpectError(CountNonzeroOf(Ones({}), {1}), kOutOfRange, {"dim", "1"});
  ExpectError(CountNonzeroOf(Ones({2, 3}), {1, -1}), kInvalidArgument,
              {"dim", "1"});
}

TEST_P(CountNonzeroTest, OutMustBeInt64) {
  ExpectRefused(CountNonzeroOf(Ones({2, 3}), {1}),
                {Blank(kInt32, Arrange({2}))}, {"int32", "int64"});
}

}  // namespace
}  // namespace gemops::test
