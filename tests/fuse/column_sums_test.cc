// Kernels that reduce rows and sum their columns in one pass, as a GPU does for
// a norm's backward.

#include <cstdint>
#include <string>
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
using testing::HasSubstr;

class ColumnSumsTest : public FusedFixture {
 protected:
  // Each tier must give the first one's bits, and those must be near what the
  // same function gives in float64, where columns have a pass of their own.
  void Check(const Fused& fused, const std::vector<View>& views,
             double tolerance) {
    std::vector<Tensor> wide;
    wide.reserve(views.size());
    for (const View& view : views) wide.push_back(Wide(view));
    const std::vector<Operand> inputs(views.begin(), views.end());
    const std::vector<Tensor> right =
        *fused(stream(), std::vector<Operand>(wide.begin(), wide.end()));
    std::vector<Tensor> first;
    OnFirstTier([&] { first = *fused(stream(), inputs); });
    OnEachTier([&] {
      const std::vector<Tensor> again = *fused(stream(), inputs);
      for (size_t i = 0; i < first.size(); ++i) ExpectBits(again[i], first[i]);
    });
    for (size_t i = 0; i < first.size(); ++i) {
      ExpectNear(first[i], right[i], tolerance);
    }
    if (on_cpu() || !HasFusedKernels()) return;
    EXPECT_THAT(*fused.Explain(stream(), inputs),
                HasSubstr("rows and columns"));
  }
};
GEMOPS_ON_ALL_BACKENDS(ColumnSumsTest);

TEST_P(ColumnSumsTest, RowsOfAnyLength) {
  const Fused fused = Fuse([](const Expr& a, const Expr& b) {
    const Expr centered = a - Mean(a * b, -1, true);
    return Expr{centered, Mean(centered * b, 0), Mean(Cast(b, a), 0)};
  });
  for (const auto& [rows, length] : {std::pair{2, 2},
                                     {1000, 3},
                                     {30001, 96},
                                     {777, 197},
                                     {5, 512},
                                     {3001, 768},
                                     {333, 2500},
                                     {50, 4095},
                                     {1600, 4096}}) {
    SCOPED_TRACE(length);
    Check(fused,
          {Noise(kFloat32, {rows, length}), Noise(kBFloat16, {rows, length})},
          4e-6);
  }
}

// The slabs of the first tier then begin and end in the middle of a sample.
TEST_P(ColumnSumsTest, RowsAlongSeveralAxes) {
  const Fused fused = Fuse([](const Expr& a, const Expr& gate) {
    const Expr peak = Apply("amax", {a, -1, true});
    const Expr gated = (a - peak) * gate;
    return Expr{gated, peak, Mean(gated, {0, 1})};
  });
  Check(fused, {Noise(kFloat32, {11, 997, 256}), Noise(kFloat32, {11, 1, 256})},
        4e-6);
}

TEST_P(ColumnSumsTest, ALayerNormsBackwardWithItsNeighbours) {
  const Fused fused = Fuse([](const Expr& grad, const Expr& x,
                              const Expr& weight, const Expr& residual) {
    const Expr norm = Apply("layer_norm", {x, -1, Expr(), Expr(), 1e-5});
    const Expr grads = Apply("layer_norm_backward",
                             {grad, x, 0, norm[1], norm[2], weight, weight});
    const Expr total = grads[0] + residual;
    return Expr{total, grads[1] / 64, grads[2] / 64, Mean(total, 0)};
  });
  const View& grad = Noise(kBFloat16, {900, 384});
  const View& x = Noise(kFloat32, {900, 384}, 3);
  const View& weight = Noise(kFloat32, {384});
  Check(fused, {grad, x, weight, Noise(kFloat32, {900, 384})}, 2e-5);
}

}  // namespace
}  // namespace gemops::test
