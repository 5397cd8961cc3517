// The C boundary of the Python package, which no exception may cross.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <string_view>
#include <vector>

#include "gemops/table/table.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "python/gemops/_torch/adapter/c_api.h"

namespace {

// How many more allocations succeed on this thread; all if negative.
thread_local int allocations_left = -1;

void* TryToAllocate(size_t bytes, size_t alignment) {
  if (allocations_left == 0) return nullptr;
  if (allocations_left > 0) --allocations_left;
  return std::aligned_alloc(alignment, (bytes / alignment + 1) * alignment);
}

void* Allocate(size_t bytes, size_t alignment) {
  void* const data = TryToAllocate(bytes, alignment);
  if (data == nullptr) throw std::bad_alloc();
  return data;
}

}  // namespace

// Every form for a single object is replaced. A sanitizer supplies its own for
// any that is left out, and those do not pair with these.
// NOLINTBEGIN(misc-new-delete-overloads)
void* operator new(size_t bytes) {
  return Allocate(bytes, alignof(std::max_align_t));
}
void* operator new(size_t bytes, std::align_val_t alignment) {
  return Allocate(bytes, static_cast<size_t>(alignment));
}
void* operator new(size_t bytes, const std::nothrow_t&) noexcept {
  return TryToAllocate(bytes, alignof(std::max_align_t));
}
void* operator new(size_t bytes, std::align_val_t alignment,
                   const std::nothrow_t&) noexcept {
  return TryToAllocate(bytes, static_cast<size_t>(alignment));
}
void operator delete(void* data) noexcept { std::free(data); }
void operator delete(void* data, size_t) noexcept { std::free(data); }
void operator delete(void* data, std::align_val_t) noexcept { std::free(data); }
void operator delete(void* data, size_t, std::align_val_t) noexcept {
  std::free(data);
}
void operator delete(void* data, const std::nothrow_t&) noexcept {
  std::free(data);
}
void operator delete(void* data, std::align_val_t,
                     const std::nothrow_t&) noexcept {
  std::free(data);
}
// NOLINTEND(misc-new-delete-overloads)

namespace gemops::test {
namespace {

using testing::HasSubstr;

constexpr GemopsResources kResources = {
    .allocator = nullptr,
    .allocate = nullptr,
    .deallocate = nullptr,
    .parallel_for = GemopsParallelFor,
    .static_thread_count = [] { return 0; }};

// A cat of many columns, which takes memory for its list and for its tiles.
class CBoundaryTest : public testing::Test {
 protected:
  static constexpr int64_t kColumns = 100;
  static constexpr int32_t kFloat32 = 8;

  GemopsOutcome Cat(const GemopsStream* stream) {
    static constexpr int64_t kDim = 1;
    GemopsCall call = {};
    call.arguments[0].kind = GemopsArgument::kGemopsList;
    call.arguments[0].plain = {nullptr, kColumns, 0};
    call.describe_listed = [](void* test, size_t, GemopsView* view) {
      static constexpr int64_t kSizes[] = {1000, 1};
      static constexpr int64_t kStrides[] = {1, 1};
      *view = {static_cast<CBoundaryTest*>(test)->column_.data(),
               kSizes,
               kStrides,
               2,
               kFloat32,
               kGemopsCpu};
    };
    call.arguments[1].kind = GemopsArgument::kGemopsDims;
    call.arguments[1].plain = {&kDim, 1, 0};
    call.provide_output = [](void* test, size_t, GemopsView* view) {
      view->data = static_cast<CBoundaryTest*>(test)->joined_.data();
      return true;
    };
    call.context = this;
    return GemopsRun(cat_, stream, &call);
  }

  const GemopsOp* cat_ =
      GemopsOpAt(std::ranges::find(AllOps(), FindOp("cat")) - AllOps().begin());
  std::vector<float> column_ = std::vector<float>(1000, 7);
  std::vector<float> joined_ = std::vector<float>(1000 * kColumns);
};

TEST_F(CBoundaryTest, EachFailedAllocationIsAnOutcome) {
  static const GemopsStream* stream = nullptr;
  int granted = 0;
  for (; stream == nullptr; ++granted) {
    allocations_left = granted;
    stream = GemopsOpenStream(kGemopsCpu, nullptr, &kResources);
    allocations_left = -1;
  }
  EXPECT_GT(granted, 1);

  for (granted = 0;; ++granted) {
    allocations_left = granted;
    const GemopsOutcome outcome = Cat(stream);
    allocations_left = -1;
    if (outcome == kGemopsDone) break;
    ASSERT_EQ(outcome, kGemopsOutOfMemory);
    EXPECT_THAT(GemopsLastError(), HasSubstr("out of host memory"));
  }
  EXPECT_GT(granted, 1);
  EXPECT_THAT(joined_, testing::Each(7));
}

TEST_F(CBoundaryTest, ABuildWithoutCudaNamesTheRemedy) {
  if (GemopsVendor() != std::string_view("none")) GTEST_SKIP() << "has one";
  static const auto* const stream = GemopsOpenStream(0, nullptr, &kResources);
  EXPECT_EQ(Cat(stream), kGemopsUnavailable);
  EXPECT_THAT(GemopsLastError(), HasSubstr("GEMOPS_CUDA=1"));
}

}  // namespace
}  // namespace gemops::test
