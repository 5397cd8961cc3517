#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "gemops/normalize/channel_norm.h"
#include "gemops/ops/transfer.h"
#include "tests/normalize/calls.h"
#include "tests/normalize/shapes.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

constexpr NormKind kLayer = {NormKind::kLayer};
constexpr NormKind kRms = {NormKind::kRms};
constexpr NormKind kBatch = {NormKind::kBatch};
constexpr NormKind kTwoGroups = {NormKind::kGroup, 2};

// Places among the inputs of a NormBackwardOf() call.
enum : uint8_t { kGrad = 1, kMean, kRstd };

class NormTest : public OpTest {
 protected:
  void ExpectBothMatch(NormKind kind, const Array& x,
                       Arrangement out = kRowMajor) const {
    // Halves take either dtype of parameters.
    const bool is_wide = reference::IsHalf(x.dtype()) && x.sizes()[0] == 2;
    const DType parameters = is_wide ? kFloat32 : x.dtype();
    ExpectMatch(NormOf(kind, x, parameters), out);
    ExpectMatch(NormBackwardOf(kind, x, parameters), out);
  }

  Tensor OnDevice(const Array& array) const {
    return ToDevice(stream(), array.view()).value();
  }

  void ExpectSame(const View& actual, const Array& right) const {
    EXPECT_OK(reference::Check(reference::Same(right.view()),
                               ToHost(stream(), actual).value()));
  }

  // The first result, row-major and on the host.
  Array ValuesOf(const Call& call) const {
    const StagedCall staged(stream(), call, call.BlankOutputs());
    EXPECT_OK(staged.Into(stream()));
    return staged.Download()[0];
  }
};
GEMOPS_ON_ALL_BACKENDS(NormTest);

TEST_P(NormTest, RowsOfEveryKindOfLength) {
  int turn = 0;
  for (const int64_t length : kRowLengths) {
    for (const DType dtype : TwoFloats(turn++)) {
      const Array x = Noise(dtype, Arrange({RowsFor(length), length}));
      ExpectBothMatch(kLayer, x);
      if (length < 50000) ExpectBothMatch(kRms, x);
    }
  }
}

TEST_P(NormTest, WeightGradientOfManyRows) {
  ExpectBothMatch(kLayer, Noise(kFloat32, Arrange({20001, 12})));
  ExpectBothMatch(kLayer, Noise(kBFloat16, Arrange({1100, 264})));
}

TEST_P(NormTest, ChannelsFirstAndLast) {
  int turn = 0;
  for (const Dims& sizes :
       {Dims{5, 6}, Dims{300, 8}, Dims{2, 2, 1, 3}, Dims{3, 6, 7, 7},
        Dims{2, 8, 8, 8}, Dims{2, 72, 28, 12}, Dims{1, 4, 270, 260}}) {
    for (const DType dtype : TwoFloats(turn++)) {
      for (const Arrangement arrangement : {kRowMajor, kChannelsLast}) {
        const Array x = Noise(dtype, Arrange(sizes, arrangement));
        ExpectBothMatch(kBatch, x, arrangement);
        ExpectBothMatch(kTwoGroups, x, arrangement);
      }
    }
  }
}

// A CPU copies some of these in strips, and maps them in whole and ragged
// bands.
TEST_P(NormTest, ManyChannelsLast) {
  int turn = 0;
  for (const Dims& sizes : {Dims{2, 128, 17, 19}, Dims{3, 22, 3, 3},
                            Dims{1, 528, 13, 11}, Dims{2, 8198, 1, 3}}) {
    for (const DType dtype : TwoFloats(turn++)) {
      const Array x = Noise(dtype, Arrange(sizes, kChannelsLast));
      ExpectBothMatch(kBatch, x, kChannelsLast);
      ExpectBothMatch(kTwoGroups, x, kChannelsLast);
    }
  }
}

TEST_P(NormTest, AnyLayout) {
  for (const NormKind kind : {kLayer, kRms, kBatch, kTwoGroups}) {
    for (const Arrangement arrangement : kAllArrangements) {
      const Array x = Noise(kFloat32, Arrange({3, 4, 5, 8}, arrangement));
      ExpectBothMatch(kind, x, arrangement);
      ExpectNewMatch(NormOf(kind, x));
      ExpectNewMatch(NormBackwardOf(kind, x));
    }
  }
}

TEST_P(NormTest, NoRowsGiveGradientsOfZero) {
  ExpectBothMatch(kLayer, Ones({0, 8}));
  ExpectBothMatch(kTwoGroups, Ones({0, 4, 3}));
}

TEST_P(NormTest, NeitherOverflowsNorCancels) {
  for (const NormKind kind : {kLayer, kRms, kBatch, kTwoGroups}) {
    for (const Arrangement arrangement : {kRowMajor, kChannelsLast}) {
      const Layout layout = Arrange({2, 4, 6, 48}, arrangement);
      ExpectMatch(NormOf(kind, Noise(kFloat32, layout, 1e6)), arrangement);
      for (const double size : {0x1p70, 0x1p126}) {
        const Array x(kFloat32, layout);
        x.Fill([&](int64_t i) { return i % 3 == 0 ? size : -size; });
        ExpectMatch(NormOf(kind, x), arrangement);
      }
    }
  }
}

// An element whose gradient is 0 adds nothing to the sums, however large it is.
TEST_P(NormTest, GradientsDoNotCancelUnderAMaskedValue) {
  for (const NormKind kind : {kLayer, kRms, kBatch, kTwoGroups}) {
    for (const Layout& layout :
         {Arrange({4, 2}), Arrange({2, 4, 7, 9}), Arrange({1, 2, 3, 1500}),
          Arrange({2, 16, 20, 16}, kChannelsLast),
          Arrange({2, 6, 7, 9}, kChannelsLast)}) {
      const Dims middle =
          reference::IndexAt(CountOf(layout.sizes) / 2 + 3, layout.sizes);
      const Dims last =
          reference::IndexAt(CountOf(layout.sizes) - 1, layout.sizes);
      int turn = 0;
      for (const Dims& masked : {Dims(layout.sizes.size()), middle, last}) {
        for (const DType dtype : TwoFloats(turn++)) {
          const Array x = Noise(dtype, layout);
          x.Set(masked, dtype == kFloat16 ? -6e4 : -1e18);
          const Call call = NormBackwardOf(kind, x);
          call.inputs[kGrad].Set(masked, 0);
          ExpectMatch(call);
        }
      }
    }
  }
}

TEST_P(NormTest, FrozenWeightGradientIgnoresAMaskedValue) {
  const Tensor mean = OnDevice(Vector(kFloat32, {0}));
  const Tensor variance = OnDevice(Vector(kFloat32, {4}));
  const Tensor x = OnDevice(Values(kFloat32, {4, 1}, {1, 2, 5, -1e9}));
  const Tensor grad = OnDevice(Values(kFloat32, {4, 1}, {1, 1, 1, 0}));
  ExpectSame(
      FrozenBatchNormBackward(stream(), grad, x, mean, variance, {}, 0)->weight,
      Vector(kFloat32, {4}));
}

TEST_P(NormTest, GradientsNeitherOverflowNorCancelUnderALargeMean) {
  for (const NormKind kind : {kLayer, kBatch, kTwoGroups}) {
    for (const Arrangement arrangement : {kRowMajor, kChannelsLast}) {
      for (const auto& [mean, unit] :
           {std::pair(1e6, 1.0), {0, 0x1p124}, {0x1p126, 0x1p106}}) {
        const Array x(kFloat32, Arrange({2, 4, 6, 48}, arrangement));
        x.Fill([&](int64_t i) {
          return mean + unit * static_cast<double>(i % 7 - 2);
        });
        const Call call = NormBackwardOf(kind, x);
        call.inputs[kMean].Fill([&](int64_t) { return mean; });
        call.inputs[kRstd].Fill([&](int64_t) { return 1 / unit; });
        // Large enough that the input's gradient is not denormal.
        call.inputs[kGrad].Fill([](int64_t i) { return 64 + i % 5; });
        ExpectMatch(call, arrangement);
      }
    }
  }
}

TEST_P(NormTest, RowHasTheSameBitsInAnyBatch) {
  using MakeCall = Call (*)(const Array&);
  const MakeCall makers[] = {
      [](const Array& x) { return NormOf(kLayer, x); },
      [](const Array& x) { return NormOf(kRms, x); },
      [](const Array& x) { return SoftmaxOf(x); },
      [](const Array& x) { return SoftmaxOf(x, -1, true); }};
  for (const int64_t length : {5, 8, 40, 768, 1001, 40000}) {
    const int64_t rows = length < 100 ? 10001 : length < 2000 ? 300 : 9;
    const Array batch = Noise(kFloat32, Arrange({rows, length}));
    // A neighbour that needs rescaling must not matter either.
    batch.Set({rows - 2, 0}, 1e30);
    const Array alone(kFloat32, Arrange({1, length}, kMisaligned));
    alone.Fill([&](int64_t i) { return batch.Get({rows - 1, i}); });
    for (const MakeCall make : makers) {
      const Array all = ValuesOf(make(batch));
      const Array one = ValuesOf(make(alone));
      EXPECT_EQ(std::memcmp(all.view().data<float>() + (rows - 1) * length,
                            one.view().data(), length * sizeof(float)),
                0)
          << make(alone).ToString();
    }
  }
}

TEST_P(NormTest, RunningStatisticsFollowAndThenFreeze) {
  const Tensor x = OnDevice(Values(kFloat32, {3, 1}, {1, 4, 7}));
  const Tensor mean = OnDevice(Vector(kFloat32, {2}));
  const Tensor variance = OnDevice(Vector(kFloat32, {23}));
  ASSERT_OK(BatchNorm(stream(), x, {}, {mean, variance, 0.5}));
  ExpectSame(mean, Vector(kFloat32, {3}));
  ExpectSame(variance, Vector(kFloat32, {16}));
  ExpectSame(FrozenBatchNorm(stream(), x, mean, variance, {}, 0)->values,
             Values(kFloat32, {3, 1}, {-0.5, 0.25, 1}));
  const auto gradients =
      FrozenBatchNormBackward(stream(), x, x, mean, variance, {}, 0);
  ExpectSame(gradients->input, Values(kFloat32, {3, 1}, {0.25, 1, 1.75}));
  ExpectSame(gradients->weight, Vector(kFloat32, {7.5}));
  ExpectSame(gradients->bias, Vector(kFloat32, {12}));
}

TEST_P(NormTest, RefusesWhatDoesNotFit) {
  ExpectError(NormOf(kLayer, Ones({2, 3}), kFloat64), kInvalidArgument,
              {"weight", "float64"});
  ExpectError(NormOf(kTwoGroups, Ones({2, 3})), kInvalidArgument,
              {"3 channels", "2 equal groups"});
  ExpectError(NormOf(kLayer, Ones({2, 0})), kInvalidArgument, {"no elements"});
  ExpectError(NormOf(kBatch, Ones({0, 2})), kInvalidArgument,
              {"with elements"});
}

}  // namespace
}  // namespace gemops::test
