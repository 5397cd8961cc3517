// Kernels over short axes that do not merge, of which a CPU's tile spans
// several.

#include <cstdint>
#include <utility>
#include <vector>

#include "gemops/fuse/fused.h"
#include "gemops/gemops.h"
#include "gemops/ops/layout.h"
#include "tests/fuse/fixture.h"

namespace gemops::test {
namespace {

using fuse::Apply;
using fuse::Expr;
using fuse::Fuse;
using fuse::Fused;

Expr ListOf(DimSpan dims) { return Apply("list", {dims.begin(), dims.end()}); }

class ShortAxesTest : public FusedFixture {
 protected:
  // Noise with a gap after each dim, so that no two axes merge.
  View Gapped(DimSpan sizes) {
    Dims whole(sizes.begin(), sizes.end());
    for (int64_t& size : whole) ++size;
    View view = Noise(kFloat32, whole);
    for (int dim = 0; dim < view.rank(); ++dim) {
      view = *view.Slice(dim, 1, whole[dim]);
    }
    return view;
  }
};
GEMOPS_ON_ALL_BACKENDS(ShortAxesTest);

TEST_P(ShortAxesTest, ReductionsMeetEachElementOnce) {
  for (const auto& [sizes, dims] : std::vector<std::pair<Dims, Dims>>{
           {{20011, 2}, {0, 1}},        // Pieces of one row.
           {{2300, 3, 5}, {0, 1, 2}},   // Pieces that 15 does not divide.
           {{90, 5, 7, 7}, {0, 2, 3}},  // Rows of several tiles.
           {{50, 7, 3, 4}, {2, 3}},     // Short rows of two axes.
           {{9, 11, 5, 8}, {2, 3}},
           {{700, 3, 2}, {2}},
           {{5, 300, 2}, {0, 1}},  // Columns, of which a piece can be empty.
           {{130, 7, 3}, {0, 1}},
           {{41, 9, 5, 3}, {0, 1}},
           {{300, 40, 30}, {0}}}) {
    SCOPED_TRACE(DimsToString(sizes));
    // Small whole numbers add exactly in any order. All are negative, so a
    // stray lane of zero would change the maximum.
    const Fused both = Fuse([&](const Expr& x) {
      const Expr whole = Apply("round", {x}) - 5;
      return Sum(whole, ListOf(dims)) * 16 + Amax(whole, ListOf(dims));
    });
    const View x = Gapped(sizes);
    const Tensor whole = *Sub(stream(), *Round(stream(), x), 5);
    const Tensor expected =
        *Add(stream(), *Mul(stream(), *Sum(stream(), whole, dims), 16),
             *Amax(stream(), whole, dims));
    OnEachTier([&] { ExpectBits(Run(both, {x}), expected); });
  }
}

TEST_P(ShortAxesTest, ARowDoesNotDependOnItsBatch) {
  if (!HasFusedKernels()) GTEST_SKIP();
  const Fused shares = Fuse([](const Expr& x) {
    const Expr powers = Exp(x);
    return powers / Sum(powers, {1, 2}, true);
  });
  for (const auto& [height, width] : {std::pair{1, 2},
                                      {1, 7},
                                      {3, 5},
                                      {1, 31},
                                      {4, 8},
                                      {1, 64},
                                      {5, 13},
                                      {1, 300},
                                      {70, 33}}) {
    SCOPED_TRACE(height * width);
    const View x = Gapped({23, height, width});
    OnEachTier([&] {
      const Tensor all = Run(shares, {x});
      for (const auto& [begin, end] : {std::pair{0, 1}, {5, 8}, {17, 23}}) {
        ExpectBits(Run(shares, {*x.Slice(0, begin, end)}),
                   *all.Slice(0, begin, end));
      }
    });
  }
}

TEST_P(ShortAxesTest, PadsRollsAndGathersSpanSeveralAxes) {
  const Fused moved = Fuse([](const Expr& x, const Expr& index) {
    const Expr rolled = Apply("roll", {x, {1, -1, 2}, {0, 1, 2}});
    const Expr padded = Apply("constant_pad_nd", {x, {1, -1, -1, 1}, 3});
    return rolled * padded + IndexSelect(x, 1, index);
  });
  const View& index = Up(Vector(kInt64, {2, 0, 2}));
  for (const View& x : {Gapped({400, 3, 4, 2}), Gapped({5, 3, 70, 9}),
                        View(Noise(kFloat16, {400, 3, 4, 2}))}) {
    const Tensor expected =
        *Add(stream(),
             *Mul(stream(), *Roll(stream(), x, {1, -1, 2}, {0, 1, 2}),
                  *ConstantPadNd(stream(), x, {1, -1, -1, 1}, 3)),
             *IndexSelect(stream(), x, 1, index));
    OnEachTier([&] { ExpectBits(Run(moved, {x, index}), expected); });
  }
}

TEST_P(ShortAxesTest, RaggedRowsAreUpdatedInPlace) {
  const Fused chain =
      Fuse([](const Expr& x, const Expr& y) { return x * 3 + y; });
  const Fused steps =
      Fuse([](const Expr& x, const Expr& y) { return Exp(y) - Abs(x) * x; });
  for (const DType dtype : {kFloat32, kBFloat16}) {
    for (const int64_t width : {5, 33, 75, 2049}) {
      const View& y = Noise(dtype, {width});
      for (const Fused* fused : {&chain, &steps}) {
        OnEachTier([&] {
          const MutableView& x = Noise(dtype, {7, width});
          const Tensor expected = Run(*fused, {x, y});
          ASSERT_OK(fused->Into(stream(), {x, y}, {x}));
          ExpectBits(x, expected);
        });
      }
    }
  }
}

TEST_P(ShortAxesTest, TheCpuStoresACostlyValueThatAStencilReads) {
  const auto stencil = [](const Expr& value) {
    return Slice(value, 1, 2, {}) + Slice(value, 1, 0, -2) -
           Slice(value, 1, 1, -1);
  };
  const View& x = Noise(kFloat32, {9, 40});
  ExpectPasses(Fuse([&](const Expr& a) { return stencil(Exp(a)); }), {x},
               on_cpu() ? 2 : 1);
  ExpectPasses(Fuse([&](const Expr& a) { return stencil(a * 2); }), {x}, 1);
  // Separate parts repeat nothing.
  const Fused gate = Fuse([](const Expr& a) {
    const Expr halves = Chunk(Exp(Exp(a)), 2, 1);
    return halves[0] * halves[1];
  });
  ExpectPasses(gate, {x}, 1);
}

}  // namespace
}  // namespace gemops::test
