// Ops touch their views and nothing else, and survive a want of memory.

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <deque>
#include <vector>

#include "absl/status/status.h"
#include "tests/hostile/fenced.h"
#include "tests/support/fakes.h"
#include "tests/support/generate.h"
#include "tests/support/harness.h"
#include "tests/table/samples.h"

namespace gemops::test {
namespace {

// Accelerators are left to their own checkers; see cuda_kernels_test.cc.
class BoundsTest : public TableTest<Sample> {
 protected:
  void SetUp() override {
    if (!on_cpu()) GTEST_SKIP() << "needs the host's pages";
    TableTest::SetUp();
  }

  // Any layout. Now and then its slowest dim strides whole pages, so that every
  // row, not just one, meets a protected page.
  Layout AnyLayout(DType dtype, Layout layout) {
    if (layout.sizes.empty() || !random_.OneIn(3) ||
        std::ranges::min(layout.strides) < 0) {
      return layout;
    }
    const auto slowest = std::ranges::max_element(layout.strides);
    const int64_t page = kPage / SizeOf(dtype);
    if (layout.sizes[slowest - layout.strides.begin()] <= 20) {
      *slowest = (*slowest / page + 2) * page;
    }
    return layout;
  }

  // Runs the op on an input of `layout`, and into outputs of any.
  void Check(DType dtype, const Layout& layout, bool dense_outputs = false) {
    if (HasFailure()) return;
    const Array x(dtype, layout);
    x.Fill([](int64_t position) { return 1 + position % 7; });
    const Call call = row().call(x);
    // The samples are calls that floats pass, and other dtypes may not.
    if (!IsFloating(dtype) &&
        !StagedCall(stream(), call).Allocate(stream()).ok()) {
      return;
    }
    const Flush flush = random_.OneIn(4) ? Flush::kFirstByte : Flush::kLastByte;
    SCOPED_TRACE(call.ToString());

    std::deque<Fenced> inputs;
    std::vector<View> views;
    views.reserve(call.inputs.size());
    for (const Array& input : call.inputs) {
      views.push_back(inputs.emplace_back(input, flush, PROT_READ).view());
    }
    const Expectations expected = call.Expect();
    std::deque<Fenced> results;
    std::vector<Output> outputs;
    for (const auto& [type, sizes, at] : expected) {
      const Layout out = dense_outputs
                             ? Arrange(sizes)
                             : AnyLayout(type, random_.OutputLayout(sizes));
      outputs.emplace_back(
          results.emplace_back(Blank(type, out), flush, PROT_READ | PROT_WRITE)
              .view());
    }

    ASSERT_OK(call.into(stream(), views, outputs));
    for (size_t i = 0; i < results.size(); ++i) {
      EXPECT_OK(reference::CheckSample(expected[i], results[i].view(), 100));
      EXPECT_TRUE(results[i].WipeAndCheckGaps());
    }
  }

  Generator random_{1};
};
GEMOPS_FOR_ROWS(, BoundsTest, testing::ValuesIn(Samples()));

TEST_P(BoundsTest, EveryTail) {
  for (int length = 1; length <= 70; ++length) {
    const DType dtype = random_.Pick(kAllDTypes);
    Check(dtype, Arrange({1, length}), /*dense_outputs=*/true);
    Check(kFloat32, Arrange({3, length}), /*dense_outputs=*/true);
    Check(dtype, Arrange({length, 3}), /*dense_outputs=*/true);
  }
}

TEST_P(BoundsTest, AnyLayout) {
  for (int round = 0; round < 150; ++round) {
    const DType dtype = random_.Pick(kAllDTypes);
    const Dims sizes = random_.Sizes(2, 2000);
    if (CountOf(sizes) == 0) continue;
    Check(dtype, AnyLayout(dtype, random_.InputLayout(sizes)));
  }
}

TEST_P(BoundsTest, SharedAmongThreads) {
  Check(kFloat64, Arrange({131, 259}));
  Check(kFloat64, Arrange({3, 11003}, kStepped));
  Check(kFloat64, Arrange({11003, 3}, kTransposed));
}

class OutOfMemoryTest : public OpTest {};
GEMOPS_ON_ALL_BACKENDS(OutOfMemoryTest);

// The real allocator fails here. contract_test.cc fails each allocation in
// turn.
TEST_P(OutOfMemoryTest, IsAnErrorThatTheStreamSurvives) {
  const Array vast = Ones({1}).Alias({{Pow2(50), 2}, {0, 0}});
  TrackingAllocator allocator(stream().allocator());
  const Stream own = NewStream({.allocator = &allocator});
  for (const Call& call :
       {kTrueDiv(vast, 3), MaxAlong(vast, 1), CatOf({vast, vast})}) {
    EXPECT_TRUE(Fails(StagedCall(stream(), call).Allocate(own),
                      kResourceExhausted, {call.op + ": cannot allocate"}));
    EXPECT_EQ(allocator.live_blocks(), 0);
  }
  EXPECT_OK(own.Synchronize());
  ExpectResult(MeanOf(Ones({100001})), ZeroDim(kFloat32, 1));
}

}  // namespace
}  // namespace gemops::test
