#include "gemops/device/stream.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <vector>

#include "gemops/device/executor.h"
#include "tests/support/fakes.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

class StreamTest : public OpTest {};
GEMOPS_ON_ALL_BACKENDS(StreamTest);

TEST_P(StreamTest, StartsIdleOnItsDevice) {
  const Stream fresh = NewStream();
  EXPECT_EQ(fresh.device(), backend().device);
  EXPECT_EQ(&fresh.executor(), &DefaultExecutor());
  EXPECT_EQ(fresh.host_fallback_count(), 0);
  EXPECT_OK(fresh.Synchronize());
}

TEST_P(StreamTest, CopiesShareTheCallersAllocatorAndExecutor) {
  TrackingAllocator allocator(stream().allocator());
  SplittingExecutor executor(2);
  const Stream original =
      NewStream({.allocator = &allocator, .executor = &executor});
  Stream copy;
  copy = original;
  EXPECT_EQ(&copy.allocator(), &allocator);
  EXPECT_EQ(&copy.executor(), &executor);
  EXPECT_EQ(copy.native_stream(), original.native_stream());
}

TEST(DefaultStreamTest, IsTheCpu) {
  const Stream stream;
  EXPECT_EQ(stream.device(), Device::Cpu());
  EXPECT_EQ(stream.device().ToString(), "cpu");
  EXPECT_EQ(stream.native_stream(), nullptr);
  EXPECT_OK(stream.Synchronize());
}

TEST(DefaultStreamTest, AMissingAcceleratorIsAnError) {
  EXPECT_FALSE(Stream::Create(Device::Accelerator(1000)).ok());
  EXPECT_FALSE(Stream::Create(Device::Accelerator(-1)).ok());
}

TEST(DefaultExecutorTest, RunsEachTaskOnce) {
  for (const int64_t tasks : {0, 1, 2, 7, 1000}) {
    std::vector<std::atomic<int>> runs(tasks);
    DefaultExecutor().ParallelFor(tasks, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) ++runs[task];
    });
    EXPECT_EQ(std::count(runs.begin(), runs.end(), 1), tasks);
  }
}

TEST(DefaultExecutorTest, CanBeCalledFromItsOwnTasks) {
  std::atomic<int64_t> total = 0;
  DefaultExecutor().ParallelFor(8, [&](int64_t first, int64_t last) {
    DefaultExecutor().ParallelFor(
        (last - first) * 10,
        [&](int64_t begin, int64_t end) { total += end - begin; });
  });
  EXPECT_EQ(total, 80);
}

}  // namespace
}  // namespace gemops::test
