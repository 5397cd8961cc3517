// Skinny products in fused functions.

#include <algorithm>
#include <deque>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "gemops/gemops.h"
#include "tests/fuse/layers.h"
#include "tests/fuse/plan_of.h"
#include "tests/fuse/tiers.h"

namespace gemops::test {
namespace {

using fuse::Apply;
using fuse::Expr;
using fuse::Fused;
using Exprs = absl::Span<const Expr>;

class FusedProductsTest : public TiersTest {
 protected:
  std::vector<Operand> Upload(const std::vector<Array>& arrays) {
    std::vector<Operand> operands;
    operands.reserve(arrays.size());
    for (const Array& array : arrays) {
      operands.emplace_back(uploaded_.emplace_back(stream(), array).view());
    }
    return operands;
  }

  // Runs a function of `operands`, and appends its results to them.
  void Extend(std::vector<Operand>& operands,
              absl::FunctionRef<std::vector<Expr>(Exprs)> body) {
    const Fused fused(operands.size(),
                      [&](Exprs in) { return Apply("list", body(in)); });
    absl::StatusOr<std::vector<Tensor>> results = fused(stream(), operands);
    ASSERT_OK(results);
    for (Tensor& result : *results) {
      operands.emplace_back(results_.emplace_back(std::move(result)));
    }
  }

  // The layer's results, from a function for each of its parts.
  std::vector<Operand> PartByPart(const Layer& layer,
                                  std::vector<Operand> all) {
    const size_t x = all.size();
    Extend(all, [&](Exprs in) { return layer.StepsBefore(in); });
    const size_t products = all.size();
    for (int i = 0; i < layer.product_count(); ++i) {
      Extend(all, [&](Exprs in) {
        return std::vector{layer.Product(in, in[x], i)};
      });
    }
    const size_t last = all.size();
    Extend(all, [&](Exprs in) {
      return layer.StepsAfter(in, in.subspan(products));
    });
    std::vector<Operand> results(all.begin() + last, all.end());
    for (size_t i = x + 1; i < products; ++i) results.push_back(all[i]);
    return results;
  }

  void ExpectAll(const View& actual, DimSpan sizes, double value) {
    EXPECT_OK(CheckSameBits(
        stream(), *Upload({Full(kFloat32, sizes, value)})[0].view(), actual));
  }

 private:
  std::deque<Uploaded> uploaded_;
  std::deque<Tensor> results_;
};
GEMOPS_ON_ALL_BACKENDS(FusedProductsTest);

TEST_P(FusedProductsTest, FusingChangesNoBit) {
  std::vector<Fused> functions;
  std::vector<std::vector<Operand>> inputs;
  std::vector<std::vector<Operand>> expected;
  for (const Layer& layer : kLayers) {
    inputs.push_back(Upload(layer.Inputs()));
    functions.emplace_back(inputs.back().size(),
                           [&](Exprs in) { return layer.Whole(in); });
    expected.push_back(PartByPart(layer, inputs.back()));
  }
  OnEachTier([&] {
    for (size_t i = 0; i < functions.size(); ++i) {
      SCOPED_TRACE(*functions[i].Explain(stream(), inputs[i]));
      const auto results = functions[i](stream(), inputs[i]);
      ASSERT_OK(results);
      ASSERT_EQ(results->size(), expected[i].size());
      for (size_t r = 0; r < results->size(); ++r) {
        EXPECT_OK(
            CheckSameBits(stream(), *expected[i][r].view(), (*results)[r]));
      }
    }
  });
}

TEST_P(FusedProductsTest, AGpuRunsTheStepsInsideTheProducts) {
  if (on_cpu() || VendorName() != "cuda") GTEST_SKIP();
  for (const Layer& layer : kLayers) {
    const std::vector<Operand> inputs = Upload(layer.Inputs());
    const Fused fused(inputs.size(), [&](Exprs in) { return layer.Whole(in); });
    const std::string text = *fused.Explain(stream(), inputs);
    const std::vector<std::string> parts = absl::StrSplit(text, ", then ");
    EXPECT_EQ(std::ranges::count(text, '\n') + std::ssize(parts) - 1,
              layer.launches)
        << text;
  }
}

TEST_P(FusedProductsTest, AResultMayReplaceTheInput) {
  const Layer layer = {
      kBFloat16, 2, 2048, 2048, Layer::kRms, Layer::kRows, Layer::kResidual, 1};
  const std::vector<Array> arrays = layer.Inputs();
  const Fused fused(arrays.size(), [&](Exprs in) {
    return in[Layer::kX] + layer.Product(in, layer.StepsBefore(in)[0], 0);
  });
  OnEachTier([&] {
    std::vector<Operand> inputs = Upload(arrays);
    const Tensor x = *Copy(stream(), *inputs[Layer::kX].view());
    inputs[Layer::kX] = x;
    const std::vector<Tensor> expected = *fused(stream(), inputs);
    ASSERT_OK(fused.Into(stream(), inputs, {x}));
    EXPECT_OK(CheckSameBits(stream(), expected[0], x));
  });
}

TEST_P(FusedProductsTest, RowsMayChangeUpToTheLimit) {
  const Fused fused = fuse::Fuse([](const Expr& x, const Expr& w) {
    return Relu(Apply("linear", {x, w})) +
           Apply("linear", {Slice(x, 0, 0, 1), w});
  });
  for (const int64_t rows : {3, 5, 16, 17}) {
    const auto results =
        fused(stream(), Upload({Ones({rows, 24}), Ones({40, 24})}));
    if (rows > 16) {
      EXPECT_TRUE(absl::IsUnimplemented(results.status())) << results.status();
      continue;
    }
    ASSERT_OK(results);
    ExpectAll((*results)[0], {rows, 40}, 48);
  }
}

TEST_P(FusedProductsTest, AProductMayGoUnread) {
  const Fused fused = fuse::Fuse([](const Expr& x, const Expr& w,
                                    const Expr& nothing) {
    return Expr({Apply("linear", {x, w}) * nothing, Apply("linear", {x, w})});
  });
  const auto results =
      fused(stream(), Upload({Ones({2, 8}), Ones({5, 8}), Ones({0, 1, 1})}));
  ASSERT_OK(results);
  ExpectAll((*results)[1], {2, 5}, 8);
}

TEST_P(FusedProductsTest, ThePrologueMayWriteMoreThanTheInput) {
  const Fused fused = fuse::Fuse([](const Expr& x, const Expr& w) {
    const Expr normed = x / Sum(x, -1, true);
    const Expr both = Apply("cat", {Expr({normed, normed * 2}), 0});
    return Expr({Apply("linear", {Apply("slice", {both, 0, 0, 2}), w}), both});
  });
  OnEachTier([&] {
    const auto results =
        fused(stream(), Upload({Ones({2, 64}), Ones({16, 64})}));
    ASSERT_OK(results);
    ExpectAll((*results)[0], {2, 16}, 1);
  });
}

TEST_P(FusedProductsTest, ABiasMayVaryAlongAnyDims) {
  const Fused fused =
      fuse::Fuse([](const Expr& x, const Expr& w, const Expr& bias) {
        return Apply("linear", {x, w, bias}) - bias;
      });
  const auto results = fused(
      stream(),
      Upload({Ones({2, 3, 8}), Ones({5, 8}), Iota(kFloat32, Arrange({3, 5}))}));
  ASSERT_OK(results);
  ExpectAll((*results)[0], {2, 3, 5}, 8);
}

// Between two attentions, a decoder has four launches on a GPU.
TEST(ProductScheduleTest, ALayerHasALaunchForEachInput) {
  const Array x(kBFloat16, Arrange({1, 64}));
  const Array gain(kBFloat16, Arrange({64}));
  const Array weight(kBFloat16, Arrange({64, 64}));
  const fuse::Function function = fuse::Record(4, [](Exprs in) {
    const auto project = [&](const Expr& a) {
      return Apply("linear", {a, in[3]});
    };
    const auto norm = [&](const Expr& a) {
      const Expr wide = Cast(a, kFloat32);
      return in[2] * Cast(wide * Rsqrt(Mean(wide * wide, -1, true) + 1e-5), a);
    };
    const Expr middle = in[1] + project(in[0]);
    const Expr normed = norm(middle);
    const Expr end = middle + project(Silu(project(normed)) * project(normed));
    const Expr next = norm(end);
    return Expr({end, project(next), project(next), project(next)});
  });
  const fuse::Schedule schedule =
      ScheduleAsForGpu(function,
                       {x.view(), x.view(), gain.view(), weight.view()})
          .second;
  std::vector<std::string> launches;
  launches.reserve(schedule.launches.size());
  for (const fuse::ScheduledLaunch& launch : schedule.launches) {
    launches.push_back(
        absl::StrCat(launch.prologue.instructions.empty() ? "" : "norm ",
                     launch.products.size(),
                     launch.kernel.instructions.empty() ? "" : " map"));
  }
  EXPECT_EQ(launches, std::vector<std::string>(
                          {"1 map", "norm 2 map", "1 map", "norm 3"}));
}

}  // namespace
}  // namespace gemops::test
