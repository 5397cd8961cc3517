// One plan serves many calls. The judge is the same function recorded anew,
// which is planned for just the call at hand.

#include <cstdint>
#include <functional>
#include <vector>

#include "gemops/device/status_macros.h"
#include "gemops/gemops.h"
#include "gemops/ops/layout.h"
#include "tests/fuse/random_graph.h"
#include "tests/fuse/tiers.h"

namespace gemops::test {
namespace {

using fuse::Apply;
using fuse::Expr;
using fuse::Fused;
using Inputs = absl::Span<const Expr>;
using Body = std::function<Expr(Inputs)>;

// Each takes two tensors of the same sizes, a float and an int.
std::vector<Body> Bodies() {
  return {
      [](Inputs in) { return Silu(in[0]) * in[1] + in[2]; },
      [](Inputs in) { return Softmax(in[0] * in[2], -1) * in[1]; },
      [](Inputs in) { return LayerNorm(in[0] + in[1], {}, {}, in[2]); },
      [](Inputs in) {
        return Expr{Mean(in[0] * in[1], 0), Amax(in[0] / in[2])};
      },
      [](Inputs in) { return Amin(in[0] * in[2], in[3], true) - in[1]; },
      [](Inputs in) { return Pow(Abs(in[0]), in[2]) + Pow(in[1], in[3]); },
      [](Inputs in) { return Apply("add", {in[0], in[1], in[3]}); },
      [](Inputs in) {
        return Apply("remainder", {Cast(in[0] > 0, kInt32) + 7, in[3]});
      },
      [](Inputs in) {
        return Apply("masked_fill",
                     {in[0], in[1] > 0, Cast(Sum(in[1] > 1), kInt32)});
      },
      [](Inputs in) { return Apply("masked_fill", {in[0], in[1] > 0, in[2]}); },
      [](Inputs in) {
        const Expr halves = Chunk(in[0], 2, -1);
        return in[1] * fuse::Cat({-halves[1], halves[0]}, -1);
      },
      [](Inputs in) {
        return fuse::Cat({in[0] + 1, Slice(in[1], 0, in[3], {}) * 2}, 0);
      },
      [](Inputs in) {
        const Expr flat = Reshape(Transpose(in[0] + in[1], 0, -1), -1);
        return Reshape(Apply("flip", {flat, 0}) * 2, Apply("sizes", {in[0]}));
      },
      [](Inputs in) {
        const Expr part = Slice(in[0] * 2, -1, in[3], {});
        return Apply("unslice", {part, Apply("sizes", {in[0]}), -1, in[3]}) +
               in[1];
      },
      [](Inputs in) {
        return Gather(in[0], -1, Cast(in[1] > 0, kInt64) * 0) *
               Apply("sizes", {in[0]})[0];
      },
      [](Inputs in) {
        return Apply("fill_like", {in[0], in[3], kInt8}) +
               Apply("var", {in[1], -1, {}, true});
      },
      [](Inputs in) {
        const Expr padded =
            Apply("constant_pad_nd", {in[0], {in[3], 0}, in[2]});
        return Slice(padded, -1, in[3], {}) * Apply("roll", {in[1], in[3], 1});
      },
  };
}

class FusedPlanTest : public TiersTest {
 protected:
  absl::Status CheckAsIfNew(const Fused& kept, const Body& body,
                            absl::Span<const Operand> inputs) const {
    const Fused fresh(inputs.size(), body);
    const auto run = [&](const Fused& fused) {
      absl::StatusOr<std::vector<Tensor>> results = fused(stream(), inputs);
      // A GPU reports a bad index or divisor only now.
      const absl::Status late = stream().Synchronize();
      return late.ok() ? std::move(results) : late;
    };
    const auto expected = run(fresh);
    const auto actual = run(kept);
    EXPECT_EQ(actual.status(), expected.status());
    if (!actual.ok() || !expected.ok()) return absl::OkStatus();
    EXPECT_EQ(*kept.Explain(stream(), inputs),
              *fresh.Explain(stream(), inputs));
    for (size_t i = 0; i < actual->size(); ++i) {
      EXPECT_EQ((*actual)[i].strides(), (*expected)[i].strides());
      GEMOPS_RETURN_IF_ERROR(
          CheckSameBits(stream(), (*expected)[i], (*actual)[i]));
    }
    return absl::OkStatus();
  }
};
GEMOPS_ON_ALL_BACKENDS(FusedPlanTest);

TEST_P(FusedPlanTest, AThousandSizesTakeAHandfulOfPlans) {
  const Array array(kFloat32, Arrange({1000 * 96}));
  array.Fill([](int64_t i) { return static_cast<double>(i % 23) / 8; });
  const Uploaded memory(stream(), array);
  const auto matrix = [&](int64_t rows, int64_t columns) {
    return View(memory.view().data(), kFloat32, {rows, columns},
                stream().device());
  };
  // The others take their int as a dim, an exponent or a bound, which stays
  // put.
  for (const size_t index : {0, 1, 2, 3, 10, 11, 12, 13}) {
    for (const bool rows_grow : {true, false}) {
      SCOPED_TRACE(
          absl::StrCat("function ", index, rows_grow ? ", rows" : ", columns"));
      const Fused fused(4, Bodies()[index]);
      for (int64_t size = 1; size <= 1000; ++size) {
        const View x = rows_grow ? matrix(size, 96) : matrix(48, 2 * size);
        const double number = 1.0 / static_cast<double>(size + 2);
        ASSERT_OK(fused.Explain(stream(), {x, x, number, 1}));
      }
      EXPECT_LE(fused.plan_count(), 6);
    }
  }
}

// Each size equals some slice's offset in bytes, and another in each call.
TEST_P(FusedPlanTest, CoincidencesDoNotTakeAPlanForEachSize) {
  const Fused tails(1, [](Inputs in) {
    std::vector<Expr> results;
    results.reserve(64);
    for (int i = 0; i < 64; ++i) results.push_back(Slice(in[0], 0, i, {}) * 2);
    return Apply("list", results);
  });
  const Uploaded memory(stream(), Ones({200}));
  for (int64_t size = 100; size < 200; ++size) {
    ASSERT_OK(tails.Explain(stream(), {*memory.view().Slice(0, 0, size)}));
  }
  EXPECT_LE(tails.plan_count(), 6);
}

TEST_P(FusedPlanTest, AReusedPlanGivesWhatANewOneDoes) {
  constexpr double kNumbers[] = {0.5, 2, 3, -0.5, 1, 0.7, 0, kInf, 1e300};
  constexpr int kCalls = 60;
  Generator random(3);
  int64_t plans = 0;
  const std::vector<Body> bodies = Bodies();
  for (const Body& body : bodies) {
    const Fused kept(4, body);
    for (int call = 0; call < kCalls; ++call) {
      const Dims sizes = {random.Between(0, 9), random.Between(1, 12),
                          random.Between(1, 6) * 2};
      const auto input = [&] {
        return random.Data(
            kFloat32,
            random.OneIn(4) ? random.InputLayout(sizes) : Arrange(sizes),
            Mix::kOrdinary);
      };
      const Uploaded a(stream(), input());
      const Uploaded b(stream(), input());
      const double number = random.Pick(kNumbers);
      const int64_t integer = random.OneIn(9) ? 200 : random.Between(0, 2);
      OnFirstTier([&] {
        ASSERT_OK(
            CheckAsIfNew(kept, body, {a.view(), b.view(), number, integer}))
            << "function " << &body - bodies.data() << ", call " << call;
      });
    }
    plans += kept.plan_count();
  }
  EXPECT_LT(plans, kCalls * std::ssize(bodies) * 9 / 10)
      << "too few calls reused a plan";
}

TEST_P(FusedPlanTest, RandomGraphsOnPartsOfTheirInputs) {
  int64_t reused = 0;
  for (int seed = 0; seed < GraphCount(on_cpu() ? 200 : 40); ++seed) {
    const RandomGraph graph(stream(), seed);
    const Body body = [&](Inputs in) { return graph.Body(in); };
    const Fused kept(graph.Inputs().size(), body);
    for (int call = 0; call < 6; ++call) {
      // Each call leaves out more of one dim.
      std::vector<View> parts;
      for (const Operand& input : graph.Inputs()) {
        const View& whole = *input.view();
        const int64_t dim = whole.rank() > 0 ? seed % whole.rank() : 0;
        const bool is_cut = whole.rank() > 0 && whole.sizes()[dim] > 1;
        parts.push_back(is_cut ? *whole.Slice(dim, call, whole.sizes()[dim])
                               : whole);
      }
      const std::vector<Operand> inputs(parts.begin(), parts.end());
      const int64_t before = kept.plan_count();
      OnFirstTier([&] {
        ASSERT_OK(CheckAsIfNew(kept, body, inputs))
            << "seed " << seed << ", call " << call;
      });
      reused += kept.plan_count() == before;
    }
  }
  EXPECT_GT(reused, 40);
}

TEST_P(FusedPlanTest, OneValueHasTenThousandUsers) {
  constexpr int kUsers = 10000;
  const Fused fan_out(1, [](Inputs in) {
    const Expr shared = Relu(in[0]);
    std::vector<Expr> users;
    users.reserve(kUsers);
    for (int i = 0; i < kUsers; ++i) users.push_back(shared + i);
    return Apply("list", users);
  });
  const Uploaded x(stream(), Vector(kInt32, {-1, 2}));
  OnFirstTier([&] {
    const auto results = fan_out(stream(), {x.view()});
    ASSERT_OK(results);
    for (int i = 0; i < kUsers; i += 37) {
      const Uploaded expected(stream(), Vector(kInt32, {i + 0.0, i + 2.0}));
      ASSERT_OK(CheckSameBits(stream(), expected.view(), (*results)[i]));
    }
  });
}

}  // namespace
}  // namespace gemops::test
