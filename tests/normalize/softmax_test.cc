#include <cmath>
#include <cstdint>

#include "tests/normalize/calls.h"
#include "tests/normalize/shapes.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

class SoftmaxTest : public OpTest {
 protected:
  void ExpectEachMatches(const Array& x, int64_t dim,
                         Arrangement out = kRowMajor) const {
    for (const bool takes_log : {false, true}) {
      ExpectMatch(SoftmaxOf(x, dim, takes_log), out);
      ExpectMatch(SoftmaxBackwardOf(x, dim, takes_log), out);
    }
  }
};
GEMOPS_ON_ALL_BACKENDS(SoftmaxTest);

TEST_P(SoftmaxTest, RowsOfEveryKindOfLength) {
  int turn = 0;
  for (const int64_t length : kRowLengths) {
    for (const DType dtype : TwoFloats(turn++)) {
      ExpectEachMatches(Noise(dtype, Arrange({RowsFor(length), length})), -1);
    }
  }
}

TEST_P(SoftmaxTest, Columns) {
  int turn = 0;
  for (const auto& [length, inner] : kColumnShapes) {
    for (const DType dtype : TwoFloats(turn++)) {
      ExpectEachMatches(Noise(dtype, Arrange({2, length, inner})), 1);
    }
  }
}

TEST_P(SoftmaxTest, AnyDimOfAnyLayout) {
  for (const Arrangement arrangement : kAllArrangements) {
    for (const int64_t dim : {0, 1, 2}) {
      ExpectEachMatches(Noise(kFloat32, Arrange({3, 40, 8}, arrangement)), dim,
                        arrangement);
    }
  }
  ExpectEachMatches(ZeroDim(kFloat32, 3), 0);
  ExpectEachMatches(Ones({0, 3}), 1);
  ExpectEachMatches(Ones({3, 0}), 1);
}

TEST_P(SoftmaxTest, InPlace) {
  const Array x = Noise(kBFloat16, Arrange({5, 4104}));
  ExpectMatch(SoftmaxOf(x), {x});
  ExpectMatch(SoftmaxBackwardOf(x), {x});
}

TEST_P(SoftmaxTest, MaskedRowKeepsItsFewLogits) {
  const auto is_kept = [](int64_t i) { return i >= 9000 && i < 9004; };
  const Array x(kFloat32, Arrange({20011}));
  const Array shares(kFloat32, Arrange({20011}));
  x.Fill([&](int64_t i) { return is_kept(i) ? -300 : -kInf; });
  shares.Fill([&](int64_t i) { return is_kept(i) ? 0.25 : 0; });
  ExpectResult(SoftmaxOf(x), shares);
}

TEST_P(SoftmaxTest, LargeMaximumDoesNotSwallowTheLogarithm) {
  ExpectResult(SoftmaxOf(Full(kFloat32, {37}, 3e8), 0, true),
               Full(kFloat32, {37}, -std::log(37)), 1e-6);
}

TEST_P(SoftmaxTest, RowWithoutAFiniteMaximumIsNaN) {
  const Array x =
      Values(kFloat32, {4, 2}, {kNaN, 1, kInf, 1, -kInf, -kInf, 7, 7});
  ExpectResult(
      SoftmaxOf(x),
      Values(kFloat32, {4, 2}, {kNaN, kNaN, kNaN, kNaN, kNaN, kNaN, 0.5, 0.5}));
}

TEST_P(SoftmaxTest, RefusesIntsAndMissingDims) {
  ExpectError(SoftmaxOf(Full(kInt32, {2}, 1)), kUnimplemented, {"int32"});
  ExpectError(SoftmaxOf(Ones({2}), 1), kOutOfRange);
}

using ClassLossTest = OpTest;
GEMOPS_ON_ALL_BACKENDS(ClassLossTest);

TEST_P(ClassLossTest, AgreesOnFewAndManyClassesAndTargets) {
  int turn = 0;
  for (const Dims& sizes : {Dims{1, 1}, Dims{7, 10}, Dims{3, 70001},
                            Dims{5000, 3}, Dims{2, 21, 9, 12}}) {
    for (const DType dtype : TwoFloats(turn++)) {
      for (const bool has_logits : {false, true}) {
        ExpectMatch(ClassLossOf(Noise(dtype, Arrange(sizes)), has_logits));
        ExpectNewMatch(
            ClassLossOf(Noise(dtype, Arrange(sizes, kTransposed)), has_logits));
      }
    }
  }
}

TEST_P(ClassLossTest, MeanOfHalvesDoesNotOverflow) {
  ExpectResult(ClassLossOf(Full(kFloat16, {70000, 2}, 0), true),
               ZeroDim(kFloat16, std::log(2)));
}

TEST_P(ClassLossTest, ReportsAClassThatIsOutOfRange) {
  for (const int64_t bad : {int64_t{-1}, int64_t{3}, Pow2(40)}) {
    const StagedCall staged(
        stream(), ClassLossOf(Ones({2, 3}), Vector(kInt64, {0, bad}), true));
    absl::Status status = staged.Allocate(stream()).status();
    status.Update(stream().Synchronize());
    EXPECT_TRUE(Fails(status, kOutOfRange));
  }
  ExpectMatch(ClassLossOf(Ones({2, 3}), true));
}

}  // namespace
}  // namespace gemops::test
