#include <algorithm>
#include <cstdint>
#include <iterator>
#include <vector>

#include "tests/reduce/calls.h"
#include "tests/reduce/reduction_suite.h"
#include "tests/support/generate.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

constexpr Reduction kMax = {
    "Max", [](const Array& input, DimSpan, bool) { return MaxOf(input); },
    Reduction::kNoDim, /*has_identity=*/false};
constexpr Reduction kMaxAlong = {
    "MaxAlong",
    [](const Array& input, DimSpan dims, bool keepdim) {
      return MaxAlong(input, dims[0], keepdim);
    },
    Reduction::kOneDim, /*has_identity=*/false};
GEMOPS_FOR_ROWS(Max, ReductionSuite, testing::Values(kMax, kMaxAlong));

// Both ends of a row, and both sides of each power of two within it.
std::vector<int64_t> Seams(int64_t length, int64_t first_seam) {
  std::vector<int64_t> seams = {0};
  for (int64_t seam = first_seam; seam < length - 2; seam *= 2) {
    seams.insert(seams.end(), {seam - 1, seam});
  }
  seams.insert(seams.end(), {length - 2, length - 1});
  return seams;
}

class MaxTest : public OpTest {
 protected:
  // Both kinds of max find `value` in a vector, the one with a dim at `index`.
  void ExpectMax(const Array& input, Number value, int64_t index) const {
    const Array literal = ZeroDim(input.dtype(), value);
    ExpectResult(MaxOf(input), literal);
    ExpectResults(MaxAlong(input, 0), {literal, ZeroDim(kInt64, index)});
  }

  // In rows and in columns of `background`, with `first` at one seam and
  // `rival` at the next element, a later seam and the end, `first` wins.
  void ExpectFirstWins(DType dtype, int64_t length, Number background,
                       Number first, Number rival) const {
    const std::vector<int64_t> seams = Seams(length, length > 5000 ? 16384 : 2);
    const int64_t count = std::ssize(seams);
    const Array indices =
        Vector(kInt64, std::vector<Number>(seams.begin(), seams.end()));
    for (const Arrangement arrangement : {kRowMajor, kTransposed}) {
      const Array input = Full(dtype, {count, length}, background)
                              .Alias(Arrange({count, length}, arrangement));
      for (int64_t row = 0; row < count; ++row) {
        for (const int64_t later :
             {seams[row] + 1, seams[std::min(row + 3, count - 1)],
              length - 1}) {
          input.Set({row, std::min(later, length - 1)}, rival);
        }
        input.Set({row, seams[row]}, first);
      }
      ExpectResults(MaxAlong(input, 1), {Full(dtype, {count}, first), indices});
    }
  }
};
GEMOPS_ON_ALL_BACKENDS(MaxTest);

TEST_P(MaxTest, ValuesAndIndicesAlongEachDim) {
  const Array input = Values(kFloat32, {2, 3}, {1, 5, 2, 4, 5, 0});
  ExpectResults(MaxAlong(input, 0),
                {Vector(kFloat32, {4, 5, 2}), Vector(kInt64, {1, 0, 0})});
  ExpectResults(MaxAlong(input, -1, /*keepdim=*/true),
                {Full(kFloat32, {2, 1}, 5), Full(kInt64, {2, 1}, 1)});
}

TEST_P(MaxTest, ShortInput) { ExpectMax(Vector(kFloat32, {1, 5, 2}), 5, 1); }

TEST_P(MaxTest, NaNWins) {
  for (const DType dtype : kFloats) {
    ExpectMax(Vector(dtype, {1, kNaN, 3, kNaN}), kNaN, 1);
    ExpectMax(Vector(dtype, {kInf, -kNaN}), kNaN, 1);
  }
}

TEST_P(MaxTest, KeepsEveryBitOfWideTypes) {
  ExpectMax(Vector(kInt32, {Pow2(24), Pow2(24) + 1}), 16777217, 1);
  ExpectMax(Vector(kInt64, {Pow2(53), Pow2(53) + 1}), Pow2(53) + 1, 1);
  ExpectMax(Vector(kFloat64, {1 + 0x1p-40, 1 + 0x1p-39}), 1 + 0x1p-39, 1);
  ExpectMax(Vector(kFloat64, {1e300, 2e300}), 2e300, 1);
  ExpectMax(Full(kFloat64, {70000}, 1 + 0x1p-40), 1 + 0x1p-40, 0);
}

TEST_P(MaxTest, Bools) {
  ExpectMax(Vector(kBool, {false, true}), true, 1);
  ExpectMax(UntidyBools({256}), true, 1);
}

TEST_P(MaxTest, TheLowestValueCanWin) {
  for (const DType dtype : kAllDTypes) {
    ExpectMax(Full(dtype, {1001}, Lowest(dtype)), Lowest(dtype), 0);
    ExpectResults(MaxAlong(Full(dtype, {300, 70}, Lowest(dtype)), 0),
                  {Full(dtype, {70}, Lowest(dtype)), Full(kInt64, {70}, 0)});
  }
}

TEST_P(MaxTest, NegativeZeroBeatsNegativeNumbers) {
  const Array input = Full(kFloat32, {100000}, -5);
  input.Set({77777}, -0.0);
  ExpectMax(input, -0.0, 77777);
}

TEST_P(MaxTest, FirstOfEqualValuesWins) {
  for (const DType dtype : kAllDTypes) {
    for (const int64_t length : {5, 37, 300, 4099, 70001}) {
      ExpectFirstWins(dtype, length, 0, 1, 1);
    }
  }
}

TEST_P(MaxTest, FirstZeroWinsAndKeepsItsSign) {
  for (const DType dtype : kFloats) {
    for (const int64_t length : {5, 37, 4099, 70001}) {
      ExpectFirstWins(dtype, length, -1, -0.0, 0.0);
      ExpectFirstWins(dtype, length, -1, 0.0, -0.0);
    }
  }
}

TEST_P(MaxTest, FirstNaNWinsWhateverItsSign) {
  for (const DType dtype : kFloats) {
    for (const int64_t length : {5, 37, 4099, 70001}) {
      ExpectFirstWins(dtype, length, kInf, -kNaN, kNaN);
      ExpectFirstWins(dtype, length, 1, kNaN, kInf);
    }
  }
}

TEST_P(MaxTest, NaNAnywhereWinsOverEverything) {
  constexpr int64_t kLength = 200003;
  for (const DType dtype : kFloats) {
    for (const int64_t position : Seams(kLength, 65536)) {
      const Array input = Full(dtype, {kLength}, kInf);
      input.Set({position}, kNaN);
      ExpectMax(input, kNaN, position);
    }
  }
}

TEST_P(MaxTest, EveryElementBeatsTheOneBefore) {
  ExpectMax(Iota(kFloat32, Arrange({300001})), 300000, 300000);
  ExpectMatch(MaxAlong(Iota(kInt32, Arrange({70001, 19})), 0));
}

TEST_P(MaxTest, WideRows) {
  ExpectResults(MaxAlong(Ones({2, 70000}), 0),
                {Ones({70000}), Full(kInt64, {70000}, 0)});
}

TEST_P(MaxTest, ZeroDimInput) {
  const Array input = ZeroDim(kFloat32, 3);
  ExpectMax(input, 3, 0);
  ExpectResults(MaxAlong(input, -1, /*keepdim=*/true),
                {input, ZeroDim(kInt64, 0)});
  ExpectError(MaxAlong(input, 1), kOutOfRange, {"dim", "1"});
}

TEST_P(MaxTest, EmptyInput) {
  ExpectError(MaxOf(Vector(kInt64, {})), kInvalidArgument);
  ExpectError(MaxOf(Ones({2, 0})), kInvalidArgument);
  ExpectError(MaxAlong(Ones({2, 0}), 1), kOutOfRange, {"dim", "1"});
  ExpectError(MaxAlong(Ones({0, 0}), 1), kOutOfRange, {"dim", "1"});
  ExpectResults(MaxAlong(Ones({0, 3}), 1), {Ones({0}), Vector(kInt64, {})});
}

TEST_P(MaxTest, RefusesBadDims) {
  ExpectError(MaxAlong(Ones({2, 3}), 2), kOutOfRange, {"dim", "2"});
  ExpectError(MaxAlong(Ones({2, 3}), -3), kOutOfRange, {"dim", "-3"});
}

TEST_P(MaxTest, OutputsNeedExactDTypesAndSizes) {
  const Call call = MaxAlong(Ones({2, 3}), 1);
  const Array values = Blank(kFloat32, Arrange({2}));
  const Array indices = Blank(kInt64, Arrange({2}));
  ExpectRefused(call, {Blank(kFloat64, Arrange({2})), indices},
                {"float32", "float64"});
  ExpectRefused(call, {values, Blank(kInt32, Arrange({2}))},
                {"int32", "int64"});
  ExpectRefused(call, {values, Blank(kInt64, Arrange({2, 1}))},
                {"[2]", "[2, 1]"});
  ExpectRefused(MaxOf(Ones({2})), {Blank(kFloat64, {})},
                {"float32", "float64"});
}

TEST_P(MaxTest, OutputsMayInterleaveButNotOverlap) {
  const Array input =
      Generator(1).Data(kInt64, Arrange({50, 7}), Mix::kOrdinary);
  const Array memory = Blank(kInt64, Arrange({100}));
  const Array even = memory.Alias({{50}, {2}, 0});
  ExpectMatch(MaxAlong(input, 1), {even, memory.Alias({{50}, {2}, 1})});
  ExpectRefused(MaxAlong(input, 1), {even, even}, {"overlap"});
  ExpectRefused(MaxAlong(input, 1), {even, memory.Alias({{50}, {1}, 49})},
                {"overlap"});
}

}  // namespace
}  // namespace gemops::test
