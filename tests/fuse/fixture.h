// Inputs for fused functions, and checks of their results and passes.

#ifndef GEMOPS_TESTS_FUSE_FIXTURE_H_
#define GEMOPS_TESTS_FUSE_FIXTURE_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "gemops/fuse/fused.h"
#include "gemops/gemops.h"
#include "tests/fuse/random_graph.h"
#include "tests/fuse/tiers.h"

namespace gemops::test {

class FusedFixture : public TiersTest {
 protected:
  const MutableView& Up(const Array& array) {
    return uploaded_.emplace_back(stream(), array).view();
  }
  const MutableView& Noise(DType dtype, DimSpan sizes, double middle = 0) {
    const Array array(dtype, Arrange(sizes));
    array.Fill([&](int64_t) {
      return middle + 0x1p-10 * random_.Between(-4096, 4096);
    });
    return Up(array);
  }

  Tensor Run(const fuse::Fused& fused, absl::Span<const Operand> inputs) const {
    absl::StatusOr<std::vector<Tensor>> results = fused(stream(), inputs);
    EXPECT_OK(results);
    return results.ok() ? std::move(results->front()) : Tensor();
  }

  bool HasFusedKernels() const { return on_cpu() || VendorName() == "cuda"; }

  void ExpectBits(const View& actual, const View& expected) const {
    EXPECT_OK(CheckSameBits(stream(), expected, actual));
  }

  // Within `tolerance` of each expected value, or of 1 if that is greater.
  void ExpectNear(const View& actual, const View& expected,
                  double tolerance) const {
    const Tensor a = *ToHost(stream(), *Copy(stream(), actual, kFloat64));
    const Tensor b = *ToHost(stream(), *Copy(stream(), expected, kFloat64));
    ASSERT_EQ(a.sizes(), b.sizes());
    for (int64_t i = 0; i < a.numel(); ++i) {
      const double wanted = b.data<double>()[i];
      ASSERT_NEAR(a.data<double>()[i], wanted,
                  tolerance * std::max(std::abs(wanted), 1.0))
          << "element " << i << " of " << actual;
    }
  }

  Tensor Wide(const View& view) const {
    return *Copy(stream(), view, kFloat64);
  }

  // Another vendor has no fused folds.
  void ExpectPasses(const fuse::Fused& fused, absl::Span<const Operand> inputs,
                    int64_t passes) const {
    if (!HasFusedKernels()) return;
    const std::string text = *fused.Explain(stream(), inputs);
    EXPECT_EQ(std::ranges::count(text, '\n'), passes) << text;
  }

 private:
  Generator random_{1};
  std::deque<Uploaded> uploaded_;
};

}  // namespace gemops::test

#endif  // GEMOPS_TESTS_FUSE_FIXTURE_H_
