// Values that depend on an element's position: iota, and paddings of what is
// computed.

#include <cstdint>
#include <string>

#include "gemops/fuse/fused.h"
#include "gemops/gemops.h"
#include "tests/fuse/fixture.h"

namespace gemops::test {
namespace {

using fuse::Apply;
using fuse::Expr;
using fuse::Fuse;
using fuse::Fused;

class IndicesTest : public FusedFixture {};
GEMOPS_ON_ALL_BACKENDS(IndicesTest);

TEST_P(IndicesTest, IotaGivesWhatALoadOfArangeDoes) {
  const auto use = [](const Expr& a, const Expr& all, const Expr& along,
                      const Expr& down) {
    const Expr column = Apply("unsqueeze", {down, 1});
    const Expr turned =
        Transpose(Reshape(all, Apply("sizes", {Transpose(a, 0, 1)})), 0, 1);
    return Expr{Where(Eq(along, column * 3), a, a * column),
                Apply("flip", {along, 0}) + a,
                a + turned,
                all * 2 + 1,
                Sum(a * along, -1),
                Sum(a * column, 0),
                down};
  };
  for (const DType dtype : {kInt32, kInt64}) {
    const Fused loaded =
        Fuse([&](const Expr& a, const Expr& all, const Expr& along,
                 const Expr& down) { return use(a, all, along, down); });
    const Fused computed = Fuse([&](const Expr& a, const Expr& all,
                                    const Expr& along, const Expr& down) {
      return use(a, Apply("iota", {all, dtype}), Apply("iota", {along, dtype}),
                 Apply("iota", {down, dtype}));
    });
    for (const auto& [rows, length] :
         {std::pair{1, 1}, {7, 9}, {96, 64}, {5, 20011}, {70, 17000}}) {
      SCOPED_TRACE(length);
      const View& a = Noise(kBFloat16, {rows, length});
      const auto ramp = [&](int count) {
        return *Arange(stream(), 0, count, 1, dtype);
      };
      const auto right =
          *loaded(stream(), {a, ramp(rows * length), ramp(length), ramp(rows)});
      OnEachTier([&] {
        const auto ours = *computed(stream(), {a, rows * length, length, rows});
        for (size_t i = 0; i < ours.size(); ++i) ExpectBits(ours[i], right[i]);
      });
    }
  }
}

TEST_P(IndicesTest, IotaMayBeEmpty) {
  const Fused fused =
      Fuse([](const Expr& count) { return Apply("iota", {count}) + 1; });
  EXPECT_EQ(Run(fused, {0}).numel(), 0);
}

TEST_P(IndicesTest, AGpuStoresNoIndices) {
  const Fused fused = Fuse([](const Expr& a, const Expr& count) {
    return Where(Eq(Apply("iota", {count}), 3), a, 0);
  });
  ExpectPasses(fused, {Noise(kFloat32, {9, 50}), 50}, on_cpu() ? 2 : 1);
}

TEST_P(IndicesTest, IotaRefusesWhatItCannotCount) {
  const auto says = [&](int64_t count, DType dtype, const char* cause) {
    const Fused fused =
        Fuse([&](const Expr& n) { return Apply("iota", {n, dtype}); });
    EXPECT_THAT(fused(stream(), {count}).status().message(),
                testing::HasSubstr(cause));
  };
  says(-1, kInt64, "negative");
  says(3, kFloat32, "float32");
  says((int64_t{1} << 31) + 1, kInt32, "int32");
}

TEST_P(IndicesTest, APaddedValueIsComputedIntoPlace) {
  const Fused fused = Fuse(
      [](const Expr& a, const Expr& top, const Expr& left, const Expr& right) {
        return Apply("constant_pad_nd",
                     {Tanh(a) * 2, {0, 0, left, right, top, 1}, 7});
      });
  const View& a = Noise(kBFloat16, {3, 9, 10, 24});
  const Tensor inside = *Mul(stream(), *Tanh(stream(), a), 2);
  for (const Dims& widths :
       {Dims{1, 1, 1}, {0, 0, 2}, {-2, 3, -1}, {0, 0, 0}}) {
    const int64_t top = widths[0];
    const int64_t left = widths[1];
    const int64_t right = widths[2];
    const Tensor padded =
        *ConstantPadNd(stream(), inside, {0, 0, left, right, top, 1}, 7);
    OnEachTier([&] { ExpectBits(Run(fused, {a, top, left, right}), padded); });
    if (!HasFusedKernels()) continue;
    const std::string text = *fused.Explain(stream(), {a, top, left, right});
    EXPECT_EQ(text.find("stores"), std::string::npos) << text;
  }
}

}  // namespace
}  // namespace gemops::test
