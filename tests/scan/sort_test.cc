// Sort, SortValues, Argsort and Topk.

#include <algorithm>
#include <array>
#include <cmath>

#include "tests/scan/calls.h"
#include "tests/support/generate.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

constexpr std::array kMixes = {Mix::kSmall, Mix::kOrdinary, Mix::kWild};

class SortTest : public OpTest {};
GEMOPS_ON_ALL_BACKENDS(SortTest);

TEST_P(SortTest, TiesKeepTheirOrderBothWays) {
  for (const DType dtype : kFloats) {
    const Array x = Vector(dtype, {0.0, kNaN, -0.0, -kInf, 1, 0.0});
    ExpectResults(SortOf(x), {Vector(dtype, {-kInf, 0.0, -0.0, 0.0, 1, kNaN}),
                              Vector(kInt64, {3, 0, 2, 5, 4, 1})});
    ExpectResult(SortValuesOf(x),
                 Vector(dtype, {-kInf, 0.0, -0.0, 0.0, 1, kNaN}));
    ExpectResult(ArgsortOf(x, 0, /*descending=*/true),
                 Vector(kInt64, {1, 4, 0, 2, 5, 3}));
    ExpectResults(
        TopkOf(x, 3, 0, /*largest=*/false),
        {Vector(dtype, {-kInf, 0.0, -0.0}), Vector(kInt64, {3, 0, 2})});
  }
}

TEST_P(SortTest, ANegativeNaNIsGreatest) {
  const Array x = Iota(kFloat32, Arrange({300}));
  x.Set({40}, std::copysign(kNaN, -1));
  x.Set({250}, kInf);
  ExpectResults(TopkOf(x, 3), {Vector(kFloat32, {kNaN, kInf, 299}),
                               Vector(kInt64, {40, 250, 299})});
}

TEST_P(SortTest, Refusals) {
  ExpectError(TopkOf(Ones({3}), 4), kInvalidArgument, {"k is 4", "size 3"});
  ExpectError(TopkOf(Ones({3}), -1), kInvalidArgument, {"k is -1"});
  ExpectError(SortOf(Ones({3}), 1), kOutOfRange);
}

TEST_P(SortTest, EveryHalf) {
  for (const DType dtype : {kFloat16, kBFloat16, kInt16}) {
    ExpectMatch(SortOf(EveryBitPattern(dtype), 0, dtype == kFloat16));
    ExpectMatch(SortValuesOf(EveryBitPattern(dtype), 0, dtype == kFloat16));
  }
}

TEST_P(SortTest, AnyLayout) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Generator random(seed);
    const int rank = static_cast<int>(random.Between(1, 4));
    const Array x = random.Data(kAllDTypes[seed % kAllDTypes.size()],
                                random.InputLayout(random.Sizes(rank, 2000)),
                                random.Pick(kMixes));
    const int64_t dim = random.Between(0, rank - 1);
    const bool descending = random.OneIn(2);
    for (const Call& call :
         {SortOf(x, dim, descending), ArgsortOf(x, dim - rank, descending),
          SortValuesOf(x, dim, descending),
          TopkOf(x, random.Between(0, x.sizes()[dim]), dim, descending)}) {
      ExpectMatch(call, random.Pick(kAllArrangements));
      if (seed % 7 == 0) ExpectNewMatch(call);
    }
  }
}

TEST_P(SortTest, EachKindOfRow) {
  Generator random(1);
  for (const int64_t length : {1, 2, 8, 31, 33, 64, 100, 256, 257, 700, 1025,
                               2048, 3000, 4097, 9000, 70001}) {
    for (const DType dtype : {kFloat32, kBFloat16, kInt64}) {
      const Array x = random.Data(dtype, Arrange({2 + 2000 / length, length}),
                                  random.Pick(kMixes));
      ExpectMatch(SortOf(x, 1, random.OneIn(2)));
      ExpectMatch(SortValuesOf(x, 1, length % 2 == 0));
      for (const int64_t k :
           {random.Between(1, 16), random.Between(17, 128),
            random.Between(129, 1500), length / 3 + 1, length - 1}) {
        if (k > 0 && k < length) ExpectMatch(TopkOf(x, k, 1, random.OneIn(2)));
      }
    }
  }
}

// Each element beats all before it, or none does.
TEST_P(SortTest, RowsThatAreInOrder) {
  for (const Array& x :
       {Iota(kFloat32, Arrange({2, 50000})), Ones({2, 50000})}) {
    for (const int64_t k : {50, 5000}) {
      ExpectMatch(TopkOf(x, k));
      ExpectMatch(TopkOf(x, k, 1, /*largest=*/false));
    }
  }
}

// What is left of a long row is itself too long to merge.
TEST_P(SortTest, AHugeK) {
  Generator random(2);
  ExpectMatch(TopkOf(
      random.Data(kFloat32, Arrange({2, 250000}), Mix::kOrdinary), 120000));
}

}  // namespace
}  // namespace gemops::test
