// A fork while another thread uses the default pool for the first time.

#include <cstdint>
#include <cstdlib>
#include <latch>
#include <string>
#include <thread>

#include "gemops/device/executor.h"
#include "gtest/gtest.h"
#include "tests/hostile/in_child.h"

namespace gemops::test {
namespace {

constexpr int kThreads = 2;

// Whether the next call of pthread_atfork() is to be interrupted by a fork.
constinit bool interrupts = false;

// Returns once every thread of the pool has run a task. ASan's allocator does
// not survive a fork that finds a thread still starting.
void UsePool() {
  std::latch all_running(kThreads);
  DefaultExecutor().ParallelFor(kThreads, [&](int64_t begin, int64_t end) {
    all_running.arrive_and_wait(end - begin);
  });
  EXPECT_TRUE(all_running.try_wait());
}

// A real fork holds up pthread_atfork(), so that is where it would find a first
// use that still had the executor to make. The child would then never get it.
TEST(DefaultPoolTest, SurvivesAForkDuringItsFirstUse) {
  setenv("GEMOPS_NUM_THREADS", std::to_string(kThreads).c_str(), 1);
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
