// How pointwise ops cut their data for a pool with a static schedule.

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "gemops/device/executor.h"
#include "gemops/pointwise/arithmetic.h"
#include "gemops/pointwise/special.h"
#include "tests/support/fakes.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

constexpr int kThreads = 12;

// Does one thread's share of the work, as OpenMP would deal it.
class OneThreadOf : public Executor {
 public:
  explicit OneThreadOf(int thread) : thread_(thread) {}

  void ParallelFor(int64_t tasks, RangeFunction run) override {
    const int64_t share = (tasks + kThreads - 1) / kThreads;
    const int64_t begin = thread_ * share;
    if (begin < tasks) run(begin, std::min(begin + share, tasks));
  }

  int StaticThreadCount() const override { return kThreads; }

 private:
  int thread_;
};

using Write =
    absl::FunctionRef<absl::Status(const Stream&, const MutableView&)>;

// Which thread writes each element of a result that has no zeros.
std::vector<int> Writers(int64_t rows, int64_t columns, Write write) {
  std::vector<int> writers(rows * columns, -1);
  for (int thread = 0; thread < kThreads; ++thread) {
    OneThreadOf executor(thread);
    std::vector<float> result(rows * columns);
    EXPECT_OK(
        write(Stream::Create(Device::Cpu(), {.executor = &executor}).value(),
              MutableView(result.data(), {rows, columns})));
    for (size_t i = 0; i < result.size(); ++i) {
      if (result[i] != 0) writers[i] = thread;
    }
  }
  return writers;
}

TEST(StaticThreadsTest, EachThreadKeepsItsElementsFromOpToOp) {
  // A few tasks' worth, about one for each thread, and many.
  for (const int64_t rows : {240, 840, 3600}) {
    constexpr int64_t kColumns = 320;
    const std::vector<float> ones(rows * kColumns, 1);
    const View x(ones.data(), {rows, kColumns});
    const View row(ones.data(), {kColumns});
    const std::vector<int> unary = Writers(
        rows, kColumns, [&](const Stream& stream, const MutableView& out) {
          return NegInto(stream, x, out);
        });
    for (const View& other : {x, row}) {
      EXPECT_TRUE(unary ==
                  Writers(rows, kColumns,
                          [&](const Stream& stream, const MutableView& out) {
                            return MulInto(stream, x, other, out);
                          }))
          << rows << " rows";
    }
    for (int thread = 0; thread < kThreads; ++thread) {
      EXPECT_EQ(std::ranges::count(unary, thread), rows * kColumns / kThreads);
    }
  }
}

TEST(StaticThreadsTest, ArithmeticCountsTowardsSharingWork) {
  constexpr int64_t kCount = 15360;
  const std::vector<float> twos(kCount, 2);
  const View x(twos.data(), {1, kCount});
  const auto is_shared = [&](auto into) {
    const std::vector<int> writers =
        Writers(1, kCount, [&](const Stream& stream, const MutableView& out) {
          return into(stream, x, out);
        });
    return writers.front() != writers.back();
  };
  EXPECT_FALSE(is_shared(NegInto));
  EXPECT_TRUE(is_shared(ErfInto));
}

TEST(StaticThreadsTest, UnevenPartsCoverEachElementOnce) {
  SplittingExecutor executor(kThreads, /*is_static=*/true);
  const Stream stream =
      Stream::Create(Device::Cpu(), {.executor = &executor}).value();
  for (const Dims& sizes : {Dims{1, 1, 300007}, Dims{1, 1009, 301},
                            Dims{101, 7, 431}, Dims{5, 199, 301}}) {
    std::vector<float> data(sizes[0] * sizes[1] * sizes[2], 1);
    const std::vector<float> twos(data.size(), 2);
    const MutableView x(data.data(), sizes);
    // Repeating along the middle keeps the dims from merging.
    ASSERT_OK(
        MulInto(stream, x, View(twos.data(), {sizes[0], 1, sizes[2]}), x));
    EXPECT_TRUE(data == twos) << sizes[0] << " by " << sizes[1];
  }
  EXPECT_TRUE(executor.used());
}

}  // namespace
}  // namespace gemops::test
