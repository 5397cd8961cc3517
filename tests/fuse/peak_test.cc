// A fused function needs at most a tenth more memory than its ops one by one.

#include <cstdint>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gemops/gemops.h"
#include "tests/fuse/peak_allocator.h"
#include "tests/fuse/random_graph.h"
#include "tests/fuse/tiers.h"

namespace gemops::test {
namespace {

using fuse::Apply;
using fuse::Expr;
using fuse::Fuse;
using fuse::Fused;

class FusedPeakTest : public TiersTest {
 protected:
  // A matrix of sines, whose rows all differ.
  Tensor Waves(DType dtype, DimSpan sizes) const {
    const Tensor places =
        *ToDevice(stream(), Iota(kFloat32, Arrange({sizes.back()})).view());
    const Tensor speeds =
        *ToDevice(stream(), Iota(kFloat32, Arrange({sizes.front(), 1})).view());
    const Tensor angles = *Mul(stream(), places, *Sqrt(stream(), speeds));
    return *Copy(stream(), *Sin(stream(), angles), dtype);
  }

  // Expects a call to hold at most 1.1 times `eager` times the bytes of `x`,
  // which count too. Returns a copy of its last result.
  Tensor ExpectPeak(const Fused& fused, const View& x, double eager) const {
    PeakAllocator allocator(stream().allocator());
    const Stream own = NewStream({.allocator = &allocator});
    EXPECT_OK(stream().Synchronize());
    const std::vector<Tensor> results = fused(own, {x}).value();
    const auto bytes = static_cast<double>(x.numel() * SizeOf(x.dtype()));
    EXPECT_LE(1 + static_cast<double>(allocator.peak_bytes()) / bytes,
              1.1 * eager)
        << *fused.Explain(own, {x});
    EXPECT_OK(own.Synchronize());
    Tensor copy = *Copy(stream(), results.back());
    EXPECT_OK(stream().Synchronize());
    return copy;
  }

  void ExpectPeakAndSameBitsOnEachTier(const Fused& fused, const View& x,
                                       double eager) const {
    std::vector<Tensor> results;
    OnEachTier([&] { results.push_back(ExpectPeak(fused, x, eager)); });
    EXPECT_OK(CheckSameBits(stream(), results.front(), results.back()));
  }
};
GEMOPS_ON_ALL_BACKENDS(FusedPeakTest);

TEST_P(FusedPeakTest, RowOpsAndFoldsHoldLittleButTheirResults) {
  if (on_cpu() && backend().name != AllBackends().front().name) {
    GTEST_SKIP() << "the SIMD target does not change what is allocated";
  }
  if (!on_cpu() && VendorName() != "cuda") {
    GTEST_SKIP() << "another vendor has no fused folds";
  }
  for (const Dims& sizes : {Dims{8192, 4096}, {700, 50257}, {128, 350004}}) {
    for (const DType dtype : {kFloat32, kBFloat16}) {
      SCOPED_TRACE(absl::StrCat(sizes.back(), " elements of ", SizeOf(dtype)));
      const Tensor x = Waves(dtype, sizes);
      const auto expect = [&](auto body, double eager) {
        ExpectPeakAndSameBitsOnEachTier(Fuse(body), x, eager);
      };
      expect([](const Expr& a) { return Softmax(a * 3, -1); }, 2);
      expect([](const Expr& a) { return LayerNorm(a * 3, {}, {}, 1e-5); }, 2);
      expect([](const Expr& a) { return Exp(a) * Relu(a) + 1; }, 2);
      expect([](const Expr& a) { return Sum(Exp(a), -1); }, 1);
      expect([](const Expr& a) { return Sum(Exp(a), 0); }, 1);
      expect([](const Expr& a) { return Sum(Exp(a), Apply("list", {})); }, 1);
      if (on_cpu()) return;  // The other cases are for the GPU's slabs.
    }
  }
}

// Adds 1 to rows of 512, `times` over. The products change no value, but they
// run whole, so every step is stored. Eager holds two such tensors at a time.
Expr CountedUp(Expr a, int times) {
  for (int i = 0; i < times; ++i) {
    a = Apply("prod", {Reshape(a + 1, {-1, 512, 1}), -1});
  }
  return a;
}

TEST_P(FusedPeakTest, AResultTakesNoMemoryUntilItIsDue) {
  const Fused last_half =
      Fuse([](const Expr& a) { return Chunk(CountedUp(a, 3), 2, 0)[1] * 2; });
  ExpectPeak(last_half, Waves(kFloat32, {512, 512}), 3);
}

TEST_P(FusedPeakTest, TemporariesWaitInTheMemoryOfALaterResult) {
  const Fused both = Fuse([](const Expr& a) {
    const Expr first = CountedUp(a, 1);
    return Expr{first, CountedUp(first, 3)};
  });
  const Tensor x = Waves(kFloat32, {512, 512});
  Tensor expected = *Copy(stream(), x);
  for (int i = 0; i < 4; ++i) expected = *Add(stream(), expected, 1);
  EXPECT_OK(CheckSameBits(stream(), expected, ExpectPeak(both, x, 4)));
}

}  // namespace
}  // namespace gemops::test
