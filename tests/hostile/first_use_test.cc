// A fork while another thread uses the default pool for the first time.

#include <atomic>
#include <cstdint>
#include <thread>

#include "gemops/device/executor.h"
#include "gtest/gtest.h"
#include "tests/hostile/in_child.h"

namespace gemops::test {
namespace {

// Whether the next call of pthread_atfork() is to be interrupted by a fork.
constinit bool interrupts = false;

void UsePool() {
  constexpr int64_t kTasks = 64;
  std::atomic<int64_t> done = 0;
  DefaultExecutor().ParallelFor(
      kTasks, [&](int64_t begin, int64_t end) { done += end - begin; });
  EXPECT_EQ(done, kTasks);
}

// A real fork holds up pthread_atfork(), so that is where it would find a first
// use that still had the executor to make. The child would then never get it.
TEST(DefaultPoolTest, SurvivesAForkDuringItsFirstUse) {
  interrupts = true;
  UsePool();
  interrupts = false;
  InChild(UsePool);
}

}  // namespace

// The linker's --wrap gives these their names.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
using Handler = void (*)();
extern "C" int __real_pthread_atfork(Handler, Handler, Handler);
extern "C" int __wrap_pthread_atfork(Handler prepare, Handler parent,
                                     Handler child) {
  if (interrupts) std::thread([] { InChild(UsePool); }).join();
  return __real_pthread_atfork(prepare, parent, child);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // namespace gemops::test
