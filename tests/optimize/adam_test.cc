#include <algorithm>
#include <cmath>
#include <vector>

#include "gemops/optimize/adam.h"
#include "tests/support/generate.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

constexpr int kArrays = 5;  // In the order of AdamTensors.

// The update of one element, as the paper has it.
void Update(const AdamOptions& o, double step, double scale, bool has_peak,
            double (&x)[kArrays]) {
  auto& [parameter, gradient, mean, mean_square, peak] = x;
  gradient /= scale;
  double slope = o.maximize ? -gradient : gradient;
  if (!o.decoupled) slope += o.weight_decay * parameter;
  if (o.decoupled) parameter *= 1 - o.learning_rate * o.weight_decay;
  mean = o.beta1 * mean + (1 - o.beta1) * slope;
  mean_square = o.beta2 * mean_square + (1 - o.beta2) * slope * slope;
  if (has_peak) peak = std::max(peak, mean_square);
  const double spread = std::sqrt((has_peak ? peak : mean_square) /
                                  (1 - std::pow(o.beta2, step)));
  parameter -= o.learning_rate * mean / (1 - std::pow(o.beta1, step)) /
               (spread + o.epsilon);
}

class AdamTest : public OpTest {
 protected:
  // A parameter's arrays, with values from 1 to 2.
  void Add(DType dtype, DimSpan sizes, bool alike) {
    const Arrangement first = random_.Pick(kAllArrangements);
    for (int a = 0; a < kArrays; ++a) {
      const Array& array = arrays_.emplace_back(
          dtype,
          Arrange(sizes, alike ? first : random_.Pick(kAllArrangements)));
      array.Fill([&](int64_t) -> Number {
        return 1 + static_cast<double>(random_.Bits()) * 0x1p-64;
      });
    }
  }

  // The inputs are the step, the scale, and whether an infinity was found.
  StagedCall Stage(double step, double scale = 1, double found = 0) const {
    Call call;
    call.inputs = {ZeroDim(kFloat32, step), ZeroDim(kFloat32, scale),
                   ZeroDim(kFloat32, found)};
    return {stream(), call, arrays_};
  }

  absl::Status Run(const StagedCall& staged, const AdamOptions& options,
                   bool has_peak = false) const {
    std::vector<AdamTensors> tensors;
    for (size_t i = 0; i < arrays_.size(); i += kArrays) {
      const MutableView* x = &staged.outputs()[i];
      tensors.push_back({x[0], x[1], x[2], x[3],
                         has_peak ? std::optional(x[4]) : std::nullopt,
                         staged.inputs()[0]});
    }
    return AdamStep(stream(), tensors, options);
  }

  Generator random_{1};
  std::vector<Array> arrays_;
};
GEMOPS_ON_ALL_BACKENDS(AdamTest);

TEST_P(AdamTest, EachOptionOnAnyList) {
  for (int64_t i = 0; i < 150; ++i) {
    Add(i % 10 < 4 ? kFloats[i % 10] : kFloat32,
        {i % 37 == 1 ? 1504 : i % 9, 1 + i % 4}, /*alike=*/i % 3 > 0);
  }
  for (int variant = 0; variant < 4; ++variant) {
    const double step = variant * variant * 100 + 1;
    const double scale = variant == 3 ? 4 : 1;
    const StagedCall staged = Stage(step, scale);
    AdamOptions options = {.learning_rate = 0.1,
                           .beta1 = variant == 2 ? 0.25 : 0.9,
                           .weight_decay = variant > 0 ? 0.5 : 0,
                           .decoupled = variant % 2 == 1,
                           .maximize = variant == 2};
    if (scale != 1) options.gradient_scale = staged.inputs()[1];
    ASSERT_OK(Run(staged, options, /*has_peak=*/variant > 1));
    EXPECT_OK(staged.VerifyGaps());

    const std::vector<Array> results = staged.Download();
    for (size_t i = 0; i < arrays_.size(); i += kArrays) {
      const DimSpan sizes = arrays_[i].sizes();
      const DType dtype = arrays_[i].dtype();
      const double tolerance =
          reference::FormatOf(dtype).epsilon() * (SizeOf(dtype) == 2 ? 2 : 8);
      for (int64_t e = 0; e < CountOf(sizes); ++e) {
        const Dims index = reference::IndexAt(e, sizes);
        double x[kArrays];
        for (int a = 0; a < kArrays; ++a) {
          x[a] = arrays_[i + a].Get(index).as<double>();
        }
        Update(options, step, scale, variant > 1, x);
        for (int a = 0; a < kArrays; ++a) {
          ASSERT_NEAR(results[i + a].Get(index).as<double>(), x[a], tolerance)
              << "variant " << variant << ", array " << i + a << ", element "
              << e;
        }
      }
    }
  }
}

TEST_P(AdamTest, FirstStepMovesByTheGradientsSign) {
  const Array gradient = Values(kFloat32, {2, 3}, {1, -2, 3, 4, 5, -6});
  const Array parameter(kFloat32, Arrange({2, 3}, kTransposed));
  parameter.Fill([](int64_t) { return 0; });
  arrays_ = {parameter, gradient, parameter.Clone(), parameter.Clone(),
             parameter.Clone()};
  Add(kFloat32, {0}, /*alike=*/true);
  const StagedCall staged = Stage(1);
  ASSERT_OK(Run(staged, {.learning_rate = 0.5}));
  const Array result = staged.Download()[0];
  for (int64_t e = 0; e < 6; ++e) {
    const Dims index = {e / 3, e % 3};
    EXPECT_NEAR(result.Get(index).as<double>(),
                std::copysign(0.5, -gradient.Get(index).as<double>()), 1e-6);
  }
}

TEST_P(AdamTest, AnInfinityFoundSkipsTheStep) {
  Add(kFloat32, {40, 33}, /*alike=*/false);
  const StagedCall staged = Stage(1, 2, 1);
  ASSERT_OK(Run(staged, {.gradient_scale = staged.inputs()[1],
                         .found_infinity = staged.inputs()[2]}));
  EXPECT_OK(staged.VerifyUntouched());
}

TEST_P(AdamTest, RefusalsWriteNothing) {
  Add(kFloat32, {8}, /*alike=*/true);
  Add(kFloat32, {8}, /*alike=*/true);
  const auto refuses = [&](const AdamOptions& options, const Phrases& phrases) {
    const StagedCall staged = Stage(1);
    EXPECT_TRUE(Fails(Run(staged, options), kInvalidArgument, phrases));
    EXPECT_OK(staged.VerifyUntouched());
  };
  refuses({.beta2 = 1}, {"betas"});
  arrays_[7] = arrays_[2];
  refuses({}, {"overlap"});
  arrays_[7] = Ones({9});
  refuses({}, {"tensors[1]", "mean is float32[9]"});
}

}  // namespace
}  // namespace gemops::test
