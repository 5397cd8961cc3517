// Ops touch their views and nothing else, and survive a want of memory.

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <deque>
#include <iterator>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "tests/support/fakes.h"
#include "tests/support/generate.h"
#include "tests/support/harness.h"
#include "tests/table/samples.h"

namespace gemops::test {
namespace {

const int64_t kPage = sysconf(_SC_PAGESIZE);

// NaN, true or nearly the greatest value, in every dtype.
constexpr uint8_t kPoison = 0x7F;

// Which end of a view meets a protected page.
enum class Flush { kFirstByte, kLastByte };

// A copy of an array in pages of its own. A page that holds no element is
// protected; the other gaps are poisoned, for AddressSanitizer too.
class Fenced {
 public:
  Fenced(const Array& array, Flush flush, int protection)
      : element_(SizeOf(array.dtype())) {
    const auto* source = static_cast<const uint8_t*>(array.view().lowest());
    array.ForEachElement([&](uint8_t* at) { offsets_.push_back(at - source); });
    const int64_t span =
        offsets_.empty() ? 0 : std::ranges::max(offsets_) + element_;
    bytes_ = (span + kPage - 1) / kPage * kPage + 2 * kPage;
    base_ = static_cast<uint8_t*>(
        mmap(nullptr, bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    data_ =
        base_ + (flush == Flush::kFirstByte ? kPage : bytes_ - kPage - span);

    is_open_.resize(bytes_ / kPage);
    for (const int64_t at : offsets_) {
      is_open_[(data_ - base_ + at) / kPage] = 1;
    }
    ForEachOpenPage([](uint8_t* page) {
      EXPECT_EQ(mprotect(page, kPage, PROT_READ | PROT_WRITE), 0);
      std::memset(page, kPoison, kPage);
      ASAN_POISON_MEMORY_REGION(page, kPage);
    });
    for (const int64_t at : offsets_) {
      ASAN_UNPOISON_MEMORY_REGION(data_ + at, element_);
      std::memcpy(data_ + at, source + at, element_);
    }
    ForEachOpenPage([&](uint8_t* page) {
      EXPECT_EQ(mprotect(page, kPage, protection), 0);
    });
    view_ = {data_ + (offsets_.empty() ? 0 : offsets_.front()), array.dtype(),
             array.sizes(), array.view().strides()};
  }
  Fenced(const Fenced&) = delete;
  Fenced& operator=(const Fenced&) = delete;
  ~Fenced() {
    ASAN_UNPOISON_MEMORY_REGION(base_, bytes_);
    munmap(base_, bytes_);
  }

  const MutableView& view() const { return view_; }

  // Poisons the elements too; anything else that is then left was a stray
  // write.
  bool WipeAndCheckGaps() {
    ASAN_UNPOISON_MEMORY_REGION(base_, bytes_);
    for (const int64_t at : offsets_) {
      std::memset(data_ + at, kPoison, element_);
    }
    bool intact = true;
    ForEachOpenPage([&](const uint8_t* page) {
      intact &= *page == kPoison && std::memcmp(page, page + 1, kPage - 1) == 0;
    });
    return intact;
  }

 private:
  void ForEachOpenPage(absl::FunctionRef<void(uint8_t*)> visit) const {
    for (int64_t page = 0; page < std::ssize(is_open_); ++page) {
      if (is_open_[page]) visit(base_ + page * kPage);
    }
  }

  const int element_;
  std::vector<int64_t> offsets_;
  std::vector<uint8_t> is_open_;
  int64_t bytes_;
  uint8_t* base_;
  uint8_t* data_;
  MutableView view_ = Tensor();
};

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
