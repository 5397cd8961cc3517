// Many calls of one function, which on a GPU share launches.

#include <cstdint>
#include <deque>
#include <utility>
#include <vector>

#include "gemops/fuse/fused.h"
#include "gemops/gemops.h"
#include "tests/fuse/fixture.h"

namespace gemops::test {
namespace {

using fuse::Apply;
using fuse::Expr;
using fuse::Fuse;
using fuse::Fused;

class IntoEachTest : public FusedFixture {
 protected:
  void Add(std::vector<Operand> inputs, std::vector<MutableView> outs) {
    const auto& views = views_.emplace_back(std::move(outs));
    calls_.push_back({inputs_.emplace_back(std::move(inputs)),
                      outs_.emplace_back(views.begin(), views.end())});
  }

  // IntoEach must give what separate calls do. It clears the calls.
  void Check(const Fused& fused) {
    std::vector<std::vector<Tensor>> expected;
    expected.reserve(calls_.size());
    for (const fuse::Call& call : calls_) {
      expected.push_back(*fused(stream(), call.inputs));
    }
    ASSERT_OK(fused.IntoEach(stream(), calls_));
    for (size_t i = 0; i < calls_.size(); ++i) {
      for (size_t k = 0; k < views_[i].size(); ++k) {
        SCOPED_TRACE(i);
        ExpectBits(views_[i][k], expected[i][k]);
      }
    }
    calls_.clear();
    views_.clear();
  }

  // A step with momentum, which gives the new weight and velocity.
  const Fused update_ = Fuse([](const Expr& weight, const Expr& velocity,
                                const Expr& gradient, const Expr& rate) {
    const Expr next = velocity * 0.9 + gradient;
    return Expr{weight - next * rate, next};
  });
  std::vector<fuse::Call> calls_;

 private:
  std::deque<std::vector<Operand>> inputs_;
  std::deque<std::vector<MutableView>> views_;
  std::deque<std::vector<Output>> outs_;
};
GEMOPS_ON_ALL_BACKENDS(IntoEachTest);

TEST_P(IntoEachTest, UpdatesMoreTensorsThanOneLaunchHolds) {
  OnEachTier([&] {
    for (int64_t i = 0; i < 240; ++i) {
      const DType dtype = i % 5 == 0 ? kBFloat16 : kFloat32;
      const int64_t length = i < 20 ? i : i * i % 4999;
      const MutableView& weight = Noise(dtype, {length});
      const MutableView& velocity = Noise(dtype, {length});
      Add({weight, velocity, Noise(dtype, {length}), 0x1p-7 * i},
          {weight, velocity});
    }
    Check(update_);
  });
}

TEST_P(IntoEachTest, UpdatesVectorsThatDifferOnlyInLength) {
  for (const DType dtype : {kFloat32, kBFloat16}) {
    OnEachTier([&] {
      for (int64_t i = 1; i < 150; ++i) {
        const int64_t length = i < 20 ? i : i * i % 4999 + 1;
        const MutableView& weight = Noise(dtype, {length});
        const MutableView& velocity = Noise(dtype, {length});
        Add({weight, velocity, Noise(dtype, {length}), 0.25},
            {weight, i % 2 == 0 ? velocity : Noise(dtype, {length})});
      }
      Check(update_);
    });
  }
}

TEST_P(IntoEachTest, TakesSuchVectorsWithAMisalignedOut) {
  OnEachTier([&] {
    for (const int64_t length : {3, 100, 1000}) {
      const MutableView& weight = Noise(kFloat32, {length});
      Add({weight, Noise(kFloat32, {length}), Noise(kFloat32, {length}), 0.25},
          {weight, *Noise(kFloat32, {length + 1}).Slice(0, 1, length + 1)});
    }
    Check(update_);
  });
}

TEST_P(IntoEachTest, TakesAnyLayoutsAndSharedInputs) {
  OnEachTier([&] {
    const MutableView& gradient = Noise(kFloat32, {64});
    std::deque<View> kept;  // An Operand refers to its view.
    for (const int64_t rows : {3, 96, 130}) {
      const MutableView& weight = Noise(kFloat32, {rows, 64});
      const View& turned =
          kept.emplace_back(*Noise(kFloat32, {64, rows}).Transpose(0, 1));
      const MutableView gapped = *Noise(kFloat32, {rows, 65}).Slice(1, 1, 65);
      Add({Noise(kFloat32, {rows, 64}), turned, gradient, 2},
          {Noise(kFloat32, {rows, 64}), Noise(kFloat32, {rows, 64})});
      Add({weight, weight, gradient, 2}, {weight, gapped});
      Add({Noise(kFloat32, {rows, 64}), 1, gradient, 2},
          {Noise(kFloat32, {rows, 64}), Noise(kFloat32, {64})});
    }
    Check(update_);
  });
}

TEST_P(IntoEachTest, TakesReductions) {
  const Fused squares = Fuse([](const Expr& x) { return Sum(x * x, {-1}); });
  OnEachTier([&] {
    for (const int64_t length : {5, 64, 128, 300000}) {
      Add({Noise(kFloat32, {2, length})}, {Noise(kFloat32, {2})});
    }
    Check(squares);
  });
}

TEST_P(IntoEachTest, RunsNoneIfOneIsRefused) {
  const Fused halve = Fuse([](const Expr& x) { return x / 2 + 0; });
  const MutableView& x = Noise(kFloat32, {8});
  const Tensor before = *Copy(stream(), x);
  for (const auto& [input, out] : std::vector<std::pair<View, MutableView>>{
           {x, Noise(kFloat32, {8})},
           {Noise(kFloat32, {8}), x},
           {Noise(kFloat32, {4}), *x.Slice(0, 4, 8)},
           {Noise(kFloat32, {8}), Noise(kFloat32, {7})}}) {
    calls_.clear();
    Add({x}, {x});
    Add({input}, {out});
    EXPECT_EQ(halve.IntoEach(stream(), calls_).code(),
              absl::StatusCode::kInvalidArgument);
    ExpectBits(x, before);
  }
  EXPECT_OK(halve.IntoEach(stream(), {}));
}

TEST_P(IntoEachTest, CanRefuseTheFirstTier) {
  const Fused fused = Fuse([](const Expr& x) { return x * 3 + 1; });
  const MutableView& x = Noise(kFloat32, {100});
  const Tensor before = *Copy(stream(), x);
  const Tensor after = Run(fused, {x});
  Add({x}, {x});
  Add({Noise(kFloat32, {200})}, {Noise(kFloat32, {200})});
  OnFirstTier([&] {
    const bool has_tiers = !on_cpu() && HasFusedKernels();
    EXPECT_EQ(
        fused.IntoEach(stream(), calls_, fuse::Uncompiled::kCancel).code(),
        has_tiers ? absl::StatusCode::kCancelled : absl::StatusCode::kOk);
    ExpectBits(x, has_tiers ? before : after);
  });
}

// Within one call, too, independent maps share launches.
TEST_P(IntoEachTest, MapsOfOneCallMayReplaceOneAnothersInputs) {
  constexpr int kCount = 70;
  const Fused fused(kCount, [](absl::Span<const Expr> inputs) {
    std::vector<Expr> results;
    for (const Expr& each : inputs) {
      results.push_back(results.size() % 3 == 0 ? -each : each * 3 + 1);
    }
    return Apply("list", results);
  });
  // Result i replaces input i - shift.
  for (const int shift : {0, 1, kCount - 1}) {
    OnEachTier([&] {
      std::vector<MutableView> views;
      std::vector<Tensor> expected;
      for (int i = 0; i < kCount; ++i) {
        const View& x = views.emplace_back(Noise(kFloat32, {5001}));
        expected.push_back(
            i % 3 == 0 ? *Neg(stream(), x)
                       : *gemops::Add(stream(), *Mul(stream(), x, 3), 1));
      }
      std::vector<Output> outs;
      outs.reserve(kCount);
      for (int i = 0; i < kCount; ++i) {
        outs.emplace_back(views[(i + kCount - shift) % kCount]);
      }
      const std::vector<Operand> inputs(views.begin(), views.end());
      ASSERT_OK(fused.Into(stream(), inputs, outs));
      for (int i = 0; i < kCount; ++i) {
        ExpectBits(views[(i + kCount - shift) % kCount], expected[i]);
      }
    });
  }
}

}  // namespace
}  // namespace gemops::test
