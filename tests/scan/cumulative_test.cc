// Cumsum, Cumprod, Logcumsumexp, Cummax and Cummin.

#include <cmath>
#include <vector>

#include "tests/scan/calls.h"
#include "tests/support/fakes.h"
#include "tests/support/generate.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

// One call of each op, on values that suit it.
std::vector<Call> ScansOf(Generator& random, DType dtype, const Layout& layout,
                          int64_t dim) {
  const Array terms = random.Data(dtype, layout, Mix::kOrdinary);
  const Array rivals = random.Data(
      dtype, layout, random.Pick(std::array{Mix::kSmall, Mix::kWild}));
  std::vector<Call> calls = {CumsumOf(terms, dim),
                             (random.OneIn(2) ? CummaxOf : CumminOf)(
                                 random.OneIn(2) ? rivals : terms, dim)};
  const Array factors(dtype, layout);
  factors.Fill([&](int64_t) -> Number {
    const int64_t odd = 2 * random.Between(-8, 7) + 1;
    return IsFloating(dtype) ? Number(1 + 0x1p-9 * odd) : odd;
  });
  calls.push_back(CumprodOf(factors, dim));
  if (IsFloating(dtype)) calls.push_back(LogcumsumexpOf(terms, dim));
  return calls;
}

class CumulativeTest : public OpTest {};
GEMOPS_ON_ALL_BACKENDS(CumulativeTest);

TEST_P(CumulativeTest, Literals) {
  const Array x = Vector(kInt8, {100, 100, -1});
  ExpectResult(CumsumOf(x, 0), Vector(kInt64, {100, 200, 199}));
  ExpectResult(CumsumOf(x, 0, kInt8), Vector(kInt8, {100, -56, -57}));
  ExpectResult(CumprodOf(x, -1, kFloat32), Vector(kFloat32, {100, 1e4, -1e4}));
  ExpectResult(CumsumOf(ZeroDim(kBool, true), 0), ZeroDim(kInt64, 1));
  ExpectResult(CumsumOf(ZeroDim(kFloat32, -0.0), 0), ZeroDim(kFloat32, -0.0));
  ExpectResult(CumsumOf(Vector(kFloat32, {0.9, 0.9}), 0, kInt32),
               Vector(kInt32, {0, 0}));
}

TEST_P(CumulativeTest, TheLatestNaNOrTieWins) {
  const Array x = Vector(kFloat32, {2, 2, 1, kNaN, 5, kNaN});
  ExpectResults(CummaxOf(x, 0), {Vector(kFloat32, {2, 2, 2, kNaN, kNaN, kNaN}),
                                 Vector(kInt64, {0, 1, 1, 3, 3, 5})});
  ExpectResults(CumminOf(x, 0), {Vector(kFloat32, {2, 2, 1, kNaN, kNaN, kNaN}),
                                 Vector(kInt64, {0, 1, 2, 3, 3, 5})});
}

TEST_P(CumulativeTest, LogarithmsOfExtremeSums) {
  ExpectResult(
      LogcumsumexpOf(
          Vector(kFloat32, {-kInf, -kInf, 1e30, 0, kInf, kInf, kNaN, 0}), 0),
      Vector(kFloat32, {-kInf, -kInf, 1e30, 1e30, kInf, kInf, kNaN, kNaN}));
}

TEST_P(CumulativeTest, HalvesDoNotStall) {
  const Array sums(kFloat16, Arrange({6000, 2}));
  sums.Fill([](int64_t i) { return std::floor(0.5 * i + 1) / 2; });
  ExpectResult(CumsumOf(Full(kFloat16, {6000, 2}, 0.5), 0), sums);
}

TEST_P(CumulativeTest, AProductStaysZeroPastHugeFactors) {
  for (const Dims& sizes : {Dims{70000, 1}, Dims{3000, 3}}) {
    const Array x(kFloat32, Arrange(sizes));
    x.Fill([&](int64_t i) { return i < sizes[1] ? 0 : 1e30; });
    ExpectResult(CumprodOf(x, 0), Full(kFloat32, sizes, 0));
  }
}

// Only float64 shows the order of the CPU's additions.
TEST_P(CumulativeTest, Float64HasTheSameBitsAtAnyThreadCount) {
  const Call call = CumsumOf(
      Generator(1).Data(kFloat64, Arrange({700, 1501}), Mix::kOrdinary), 1);
  const StagedCall staged(stream(), call, call.BlankOutputs());
  ASSERT_OK(staged.Into(stream()));
  const Array first = staged.Download()[0];
  SplittingExecutor executor(16);
  const Stream other = NewStream({.executor = &executor});
  ASSERT_OK(staged.Into(other));
  ASSERT_OK(other.Synchronize());
  EXPECT_OK(CheckSameBytes(first, staged.Download()[0]));
}

TEST_P(CumulativeTest, SumsOfProbabilitiesNeverFallOnTheCpu) {
  if (!on_cpu()) GTEST_SKIP() << "a GPU adds in a tree, as PyTorch's does";
  Generator random(1);
  for (const int64_t width : {1, 2}) {
    const int64_t length = Pow2(20) / width;
    const Array x(kFloat64, Arrange({length, width}));
    x.Fill([&](int64_t i) {
      return i % 1024 < width ? 0 : 1.0 / random.Between(1, 1000);
    });
    const Call call = CumsumOf(x, 0);
    const StagedCall staged(stream(), call, call.BlankOutputs());
    ASSERT_OK(staged.Into(stream()));
    const Array sums = staged.Download()[0];
    for (int64_t row = 1; row < length; ++row) {
      ASSERT_GE(sums.Get({row, 0}).as<double>(),
                sums.Get({row - 1, 0}).as<double>())
          << row;
    }
  }
}

TEST_P(CumulativeTest, Refusals) {
  ExpectError(CumsumOf(Ones({2}), 1), kOutOfRange);
  ExpectError(CumsumOf(Ones({2}), 0, kBool), kUnimplemented, {"bool"});
  ExpectError(LogcumsumexpOf(Vector(kInt32, {1}), 0), kUnimplemented,
              {"int32"});
}

TEST_P(CumulativeTest, AnyLayout) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Generator random(seed);
    const int rank = static_cast<int>(random.Between(1, 4));
    const Layout layout = random.InputLayout(random.Sizes(rank, 2000));
    for (const Call& call :
         ScansOf(random, kAllDTypes[seed % kAllDTypes.size()], layout,
                 random.Between(-rank, rank - 1))) {
      ExpectMatch(call, random.Pick(kAllArrangements));
      if (seed % 7 == 0) ExpectNewMatch(call);
    }
  }
}

// Rows within a tile, across two and across a tree of them; columns that are
// wide, and that are cut in pieces.
TEST_P(CumulativeTest, EachKindOfLine) {
  const Dims kShapes[] = {{3000, 3, 1}, {9, 1000, 1},   {5, 2731, 1},
                          {3, 9001, 1}, {1, 300007, 1}, {1, 40, 1100},
                          {7, 300, 24}, {1, 30001, 3},  {500, 5, 8}};
  Generator random(1);
  int turn = 0;
  for (const Dims& sizes : kShapes) {
    for (const DType dtype :
         {kFloat32, std::array{kBFloat16, kInt64, kFloat64, kFloat16,
                               kInt32}[turn++ % 5]}) {
      for (const Call& call : ScansOf(random, dtype, Arrange(sizes), 1)) {
        ExpectMatch(call, random.OneIn(4) ? kMisaligned : kRowMajor);
      }
      const Array x = random.Data(dtype, Arrange(sizes), Mix::kSmall);
      ExpectMatch(CumsumOf(x, 1, dtype), {x});
    }
  }
}

}  // namespace
}  // namespace gemops::test
