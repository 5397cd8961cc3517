// A child that is forked while other threads use fused functions can use them.

#include "gemops/fuse/fork.h"

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <latch>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

#include "gemops/fuse/fused.h"
#include "tests/hostile/in_child.h"
#include "tests/support/harness.h"

namespace gemops::test {
namespace {

using fuse::Expr;

// Forks while another thread holds what `take` returns. The child must find
// that thread's work done, and be able to take the same.
template <class Take>
void ExpectForkWaitsFor(Take take) {
  std::atomic<bool> has_started = false;
  std::atomic<bool> has_finished = false;
  std::latch has_forked(1);
  const std::jthread worker([&] {
    {
      const auto held = take();
      has_started = true;
      // Long enough for a fork that does not wait to be seen.
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      has_finished = true;
    }
    // In the child, TSan would take a thread that has ended for a leak.
    has_forked.wait();
  });
  while (!has_started) std::this_thread::yield();
  InChild([&] {
    const auto held = take();
    EXPECT_TRUE(has_finished);
  });
  has_forked.count_down();
}

TEST(FusedForkTest, WaitsForABlocker) {
  ExpectForkWaitsFor([] { return fuse::ForkBlocker(); });
}

TEST(FusedForkTest, WaitsForABorrowedMutex) {
  std::mutex& mutex = fuse::BorrowForkSafeMutex();
  ExpectForkWaitsFor([&] { return std::unique_lock(mutex); });
}

TEST(FusedForkTest, AChildCallsAFunctionThatOtherThreadsWereCalling) {
#if defined(__SANITIZE_ADDRESS__)
  GTEST_SKIP() << "a child can inherit a held lock of ASan's own allocator";
#endif
  const fuse::Fused scale =
      fuse::Fuse([](const Expr& x, const Expr& by) { return x * by + 1; });
  const Array x = Ones({4});
  const auto is_right = [&](int64_t by) {
    const auto results = scale(Stream(), {x.view(), by});
    return results.ok() &&
           results->front().data<float>()[0] == static_cast<float>(by + 1);
  };
  std::vector<std::jthread> callers;
  // Each number has a plan, so one thread finds its plan and two make new ones.
  for (const int64_t numbers : {1, 1000, 1001}) {
    callers.emplace_back([&, numbers](const std::stop_token& stop) {
      for (int64_t turn = 0; !stop.stop_requested(); ++turn) {
        ASSERT_TRUE(is_right(turn % numbers));
      }
    });
  }
  for (int i = 0; i < 200 && !HasFailure(); ++i) {
    InChild([&] {
      // Leaks of the parent's other threads are not this child's to report.
      std::_Exit(is_right(0) && is_right(-5) ? 0 : 1);
    });
  }
}

}  // namespace
}  // namespace gemops::test
