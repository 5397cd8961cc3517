// The reductions beyond sums and extrema, through the op table.

#include <cmath>
#include <cstdint>
#include <string_view>
#include <vector>

#include "gemops/ops/transfer.h"
#include "gemops/reduce/aminmax.h"
#include "gemops/reduce/vector_norm.h"
#include "tests/normalize/shapes.h"
#include "tests/pointwise/calls.h"
#include "tests/support/generate.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

class StatisticsTest : public OpTest {
 protected:
  static Call Over(std::string_view op, const Array& x, DimSpan dims) {
    const bool is_pair = op == "aminmax" || op.ends_with("_mean");
    return CallOver(*FindOp(op, is_pair ? 2 : 1), x, dims);
  }
  static Call NormOf(const Array& x, double order, DimSpan dims = {}) {
    return CallOver(*FindOp("linalg_vector_norm"), x, dims, order);
  }

  void ExpectEachMatches(const Array& x, DimSpan dims) const {
    for (const auto op :
         {"var_mean", "std", "logsumexp", "linalg_vector_norm", "nansum"}) {
      ExpectMatch(Over(op, x, dims));
    }
    if (dims.size() == 1) ExpectMatch(Over("aminmax", x, dims));
  }
};
GEMOPS_ON_ALL_BACKENDS(StatisticsTest);

TEST_P(StatisticsTest, RowsAndColumns) {
  int turn = 0;
  for (const int64_t length : kRowLengths) {
    if (length == 1) continue;  // It has no variance.
    for (const DType dtype : TwoFloats(turn++)) {
      ExpectEachMatches(Noise(dtype, Arrange({RowsFor(length), length})), {1});
    }
  }
  for (const auto& [length, inner] : kColumnShapes) {
    for (const DType dtype : TwoFloats(turn++)) {
      ExpectEachMatches(Noise(dtype, Arrange({2, length + 1, inner})), {1});
    }
  }
}

TEST_P(StatisticsTest, AnyDimsOfAnyLayout) {
  for (const Arrangement arrangement : kAllArrangements) {
    const Array x = Noise(kFloat32, Arrange({2, 3, 2, 4, 5}, arrangement));
    for (const Dims& dims : {Dims{0}, Dims{-1}, Dims{1, 3}, Dims{0, 2, 4},
                             Dims{0, 3, 4}, Dims{0, 1, 2, 3, 4}}) {
      ExpectEachMatches(x, dims);
    }
  }
}

TEST_P(StatisticsTest, NormsOfEveryKindOfOrder) {
  for (const double order : {0.0, 1.0, 3.0, 0.5, -1.0, kInf, -kInf}) {
    for (const Dims& sizes : {Dims{7, 9}, Dims{2, 40000}}) {
      ExpectMatch(NormOf(Noise(kFloat32, Arrange(sizes)), order, {0}));
      ExpectMatch(NormOf(Noise(kFloat64, Arrange(sizes)), order, {1}));
    }
  }
}

TEST_P(StatisticsTest, NeitherOverflowsUnderflowsNorCancels) {
  for (const int64_t pairs : {1, 50, 50000}) {
    for (const double size : {0x1p100, 0x1p-100}) {
      const Array x = Tiled(kFloat32, {2 * pairs}, {size, -size});
      ExpectMatch(NormOf(x, 2));
      ExpectMatch(NormOf(x, 3));
      ExpectMatch(Over("std", x, {0}));
    }
    ExpectMatch(Over("var", Noise(kFloat32, Arrange({2 * pairs}), 1e6), {0}));
    ExpectMatch(Over("logsumexp", Noise(kFloat32, Arrange({pairs}), 1e4), {0}));
  }
}

TEST_P(StatisticsTest, TheMeanOfAnExactSumIsRoundedOnce) {
  Generator random(1);
  for (const Dims& sizes : {Dims{3, 5001}, Dims{50001, 3}}) {
    const Array x = random.Data(kFloat32, Arrange(sizes), Mix::kSmall);
    ExpectMatch(Over("var_mean", x, {0}));
  }
}

TEST_P(StatisticsTest, ManyEqualNumbersHaveNoVariance) {
  const Array x = Full(kFloat64, {16383}, 0.1);
  ExpectResult(Over("var", x, {0}), Full(kFloat64, {}, 0));
  ExpectMatch(Over("var_mean", x, {0}));
}

TEST_P(StatisticsTest, SpecialValues) {
  const Array x =
      Values(kFloat32, {4, 2}, {kInf, 1, -kInf, -kInf, kNaN, 1, 0, -kInf});
  ExpectResult(Over("logsumexp", x, {1}),
               Vector(kFloat32, {kInf, -kInf, kNaN, 0.0}));
  ExpectResult(NormOf(x, 2, {1}), Vector(kFloat32, {kInf, kInf, kNaN, kInf}));
  ExpectResult(Over("nansum", x, {1}),
               Vector(kFloat32, {kInf, -kInf, 1, -kInf}));
  ExpectResult(Over("var", x, {1}), Full(kFloat32, {4}, kNaN));
}

TEST_P(StatisticsTest, ProductsOfEveryDType) {
  for (const DType dtype : kAllDTypes) {
    for (const int64_t dim : {0, 1}) {
      ExpectMatch(Over(
          "prod", Tiled(dtype, {9, 301}, {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
                                          1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2}),
          {dim}));
    }
  }
  ExpectResult(Over("prod", Ones({2, 0}), {1}), Ones({2}));
}

TEST_P(StatisticsTest, ListsLongerThanOneLaunch) {
  std::vector<Array> arrays;
  std::vector<Tensor> tensors;
  for (int i = 0; i < 300; ++i) {
    arrays.push_back(
        Noise(kBFloat16, Arrange({i % 100 == 7 ? 40001 + i : 1 + i}), -5));
    tensors.push_back(ToDevice(stream(), arrays.back().view()).value());
  }
  const std::vector<View> views(tensors.begin(), tensors.end());
  const auto expect = [&](const absl::StatusOr<Tensor>& results, auto make) {
    ASSERT_OK(results);
    const Tensor actual = ToHost(stream(), *results).value();
    for (int64_t i = 0; i < std::ssize(arrays); ++i) {
      EXPECT_OK(reference::CheckElement(make(arrays[i].view()), {},
                                        reference::At(actual, {i})))
          << i;
    }
  };
  for (const double order : {2.0, 1.0, 3.0, -kInf}) {
    expect(NormOfEach(stream(), views, order), [&](const View& x) {
      return reference::VectorNorm(x, order, {}, false);
    });
  }
  expect(MaxOfEach(stream(), views), [](const View& x) {
    return reference::Extremum(reference::End::kGreatest, x, {}, false);
  });
}

}  // namespace
}  // namespace gemops::test
