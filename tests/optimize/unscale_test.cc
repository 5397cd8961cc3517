#include "gemops/optimize/unscale.h"

#include <array>
#include <vector>

#include "tests/support/generate.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

class UnscaleTest : public OpTest {
 protected:
  // The outputs are the gradients, and then whether an infinity was found.
  StagedCall Stage(std::vector<Array> gradients, const Array& found,
                   const Array& scale) const {
    Call call;
    call.inputs = {scale};
    gradients.push_back(found);
    return {stream(), call, gradients};
  }

  absl::Status Run(const StagedCall& staged) const {
    const absl::Span<const MutableView> all = staged.outputs();
    return Unscale(stream(), all.first(all.size() - 1), all.back(),
                   staged.inputs()[0]);
  }
};
GEMOPS_ON_ALL_BACKENDS(UnscaleTest);

TEST_P(UnscaleTest, AnyList) {
  for (int seed = 0; seed < 24 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Generator random(seed);
    std::vector<Array> gradients;
    for (int64_t left = seed < 2 ? 300 : random.Between(0, 5); left > 0;
         --left) {
      const Layout layout = random.OutputLayout(random.Sizes(left % 4, 200));
      gradients.push_back(
          random.Data(random.Pick(kFloats), layout, Mix::kOrdinary));
    }
    const int64_t length = seed % 12 < 2 ? 70001 : random.Between(2, 99);
    const Array last = random.Data(
        random.Pick(kFloats), random.OutputLayout({length}), Mix::kOrdinary);
    gradients.push_back(last);
    last.Set({0}, -0.0);
    const bool is_finite = seed % 2 == 0;
    if (!is_finite) {
      last.Set({length - random.Between(1, random.OneIn(2) ? 1 : length)},
               random.Pick(std::array{kNaN, kInf, -kInf}));
    }
    const double before = random.Pick(std::array{0.0, 3.0});
    const double scale = random.Pick(std::array{1.0, 0.375, 0x1p-16});
    const StagedCall staged =
        Stage(gradients, ZeroDim(kFloat32, before), Vector(kFloat32, {scale}));
    ASSERT_OK(Run(staged));
    const std::vector<Array> results = staged.Download();
    EXPECT_EQ(results.back().Get({}).as<double>(), is_finite ? before : 1);
    for (size_t i = 0; i < gradients.size(); ++i) {
      reference::Expected expected = reference::Same(gradients[i].view());
      expected.at = [&](DimSpan index) {
        return reference::Element{reference::Convert(
            gradients[i].Get(index).as<double>() * scale, expected.dtype)};
      };
      EXPECT_OK(reference::Check(expected, results[i].view()));
    }
    EXPECT_OK(staged.VerifyGaps());
  }
}

TEST_P(UnscaleTest, RefusesBeforeWritingAnything) {
  const Array x = Full(kFloat32, {4}, kInf);
  const Array found = ZeroDim(kFloat32, 0);
  const Array scale = ZeroDim(kFloat32, -2);
  const auto expect_refused = [&](const StagedCall& staged,
                                  absl::StatusCode code) {
    EXPECT_TRUE(Fails(Run(staged), code, {"unscale"}));
    EXPECT_OK(staged.VerifyUntouched());
  };
  expect_refused(Stage({x, Full(kInt32, {2}, 1)}, found, scale),
                 kUnimplemented);
  expect_refused(Stage({x, Ones({1}).Alias({{3}, {0}})}, found, scale),
                 kInvalidArgument);
  for (const Array& bad : {Ones({2}), ZeroDim(kFloat64, 1)}) {
    expect_refused(Stage({x}, bad, scale), kInvalidArgument);
    expect_refused(Stage({x}, found, bad), kInvalidArgument);
  }
}

}  // namespace
}  // namespace gemops::test
