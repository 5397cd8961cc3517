// The binary cross entropies.

#include <cmath>
#include <tuple>

#include "gemops/loss/losses.h"
#include "tests/reference/losses.h"
#include "tests/support/generate.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

using enum LossReduction;
using reference::BinaryLoss;

// The inputs are the input, the target, and perhaps a weight.
Call LossOf(const std::vector<Array>& inputs, LossReduction reduction) {
  return CallOfForms(
      "binary_cross_entropy", inputs, BinaryCrossEntropy,
      BinaryCrossEntropyInto,
      [=](Views in) {
        return std::tuple(in[0], in[1],
                          in.size() > 2 ? std::optional(in[2]) : std::nullopt,
                          reduction);
      },
      [](const View& x, const View& t, const std::optional<View>& w,
         LossReduction r) {
        return BinaryLoss{x, t, w, static_cast<int>(r)}.OfProbabilities();
      });
}

// The input, the target, the weight and the weight of positives.
Call LogitLossOf(const std::vector<Array>& inputs, LossReduction reduction) {
  return CallOfForms(
      "binary_cross_entropy_with_logits", inputs, BinaryCrossEntropyWithLogits,
      BinaryCrossEntropyWithLogitsInto,
      [=](Views in) {
        return std::tuple(in[0], in[1], in[2], in[3], reduction);
      },
      [](const View& x, const View& t, const View& w, const View& p,
         LossReduction r) {
        return BinaryLoss{x, t, w, static_cast<int>(r)}.OfLogits(p);
      });
}

// The gradient, the input, the target and the weight. It has only an Into form.
Call GradientOf(const std::vector<Array>& inputs, LossReduction reduction) {
  return CallOfForms(
      "binary_cross_entropy_backward", inputs,
      [](const auto&...) { return absl::StatusOr<Tensor>(); },
      BinaryCrossEntropyBackwardInto,
      [=](Views in) {
        return std::tuple(in[0], in[1], in[2], in[3], reduction);
      },
      [](const View& g, const View& x, const View& t, const View& w,
         LossReduction r) {
        return BinaryLoss{x, t, w, static_cast<int>(r)}.Gradient(g);
      });
}

class BinaryLossTest : public OpTest {};
GEMOPS_ON_ALL_BACKENDS(BinaryLossTest);

TEST_P(BinaryLossTest, Literals) {
  const Array target = Vector(kFloat32, {1, 0, 1, 1});
  ExpectResult(LossOf({Vector(kFloat32, {-0.0, 1, 1, 0.5}), target}, kNone),
               Vector(kFloat32, {100, 100, 0, std::log(2)}), 1e-6);
  ExpectResult(LogitLossOf({Vector(kFloat32, {-500, 500, 500, kNaN}), target,
                            Ones({1}), Full(kFloat32, {1}, 2)},
                           kNone),
               Vector(kFloat32, {1000, 500, 0, kNaN}), 1e-6);
}

TEST_P(BinaryLossTest, AnyLayout) {
  for (int seed = 0; seed < 48; ++seed) {
    SCOPED_TRACE(seed);
    Generator random(seed);
    const DType dtype = kFloats[seed % 4];
    const auto reduction = static_cast<LossReduction>(seed % 3);
    const Dims sizes = seed < 3 ? Dims{3, 3001} : random.Sizes(2, 600);
    const auto fractions = [&](DimSpan own, int64_t margin = 0) {
      const Array x(dtype, random.InputLayout(own));
      x.Fill([&](int64_t) {
        return static_cast<double>(random.Between(margin, 64 - margin)) / 64;
      });
      return x;
    };
    const Array target = fractions(sizes);
    const Array weight = fractions({sizes[0], 1});
    const Array logits =
        random.Data(dtype, random.InputLayout(sizes), Mix::kOrdinary);
    const Array grad = fractions(reduction == kNone ? sizes : Dims());
    for (const Call& call :
         {LossOf({fractions(sizes), target}, reduction),
          LossOf({fractions(sizes), target, weight}, reduction),
          LogitLossOf({logits, target, weight, fractions({sizes[1]})},
                      reduction),
          GradientOf({grad, fractions(sizes, 1), target, weight}, reduction)}) {
      ExpectMatch(call, random.Pick(kAllArrangements));
    }
  }
}

TEST_P(BinaryLossTest, Refusals) {
  const Array x = Ones({2});
  ExpectError(LossOf({x, Ones({1})}, kMean), kInvalidArgument, {"target"});
  ExpectError(LossOf({x, Full(kFloat64, {2}, 1)}, kSum), kInvalidArgument);
  ExpectError(LossOf({x, x, Ones({2, 2})}, kNone), kInvalidArgument);
  ExpectError(LogitLossOf({x, x, x, Ones({3})}, kNone), kInvalidArgument);
  ExpectRefused(LossOf({x, x}, kNone), {x.Alias({{2}, {-1}, 1})}, {"overlap"});
}

TEST_P(BinaryLossTest, WhatIsNoProbabilityIsReportedAsABadIndexIs) {
  for (const double bad : {-0.01, 1.01, kInf, kNaN}) {
    const Array good = Full(kFloat32, {5001}, 0.5);
    const Array x = good.Clone();
    x.Set({5000}, bad);
    for (const Call& call :
         {LossOf({x, good}, kNone), LossOf({good, x}, kMean)}) {
      const StagedCall staged(stream(), call, call.BlankOutputs());
      absl::Status status = staged.Into(stream());
      status.Update(stream().Synchronize());
      EXPECT_TRUE(Fails(status, kOutOfRange)) << bad;
    }
  }
}

}  // namespace
}  // namespace gemops::test
