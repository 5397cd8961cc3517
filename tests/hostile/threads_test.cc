// Ops among the threads and processes of the program that calls them.

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <cfenv>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <latch>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "gemops/device/cpu/cpu_quota.h"
#include "gemops/device/executor.h"
#include "gemops/ops/cpu/workspace.h"
#include "tests/hostile/in_child.h"
#include "tests/support/fakes.h"
#include "tests/support/generate.h"
#include "tests/support/harness.h"
#include "tests/table/samples.h"

namespace gemops::test {
namespace {

constexpr int kCallers = 4;

class ThreadsTest : public TableTest<Sample> {
 protected:
  // A call for each caller, on data of its own, worth sharing among threads.
  std::vector<StagedCall> StageCalls(int callers = kCallers) const {
    Generator random(1);
    std::vector<StagedCall> calls;
    for (int i = 0; i < callers; ++i) {
      const Dims sizes = i % 2 == 0 ? Dims{3, 13001} : Dims{1201, 32};
      const Call call =
          row().call(random.Data(kFloat64, Arrange(sizes), Mix::kOrdinary));
      calls.emplace_back(stream(), call, call.BlankOutputs());
    }
    return calls;
  }

  // Runs both forms of the op a few times.
  static void Repeat(const StagedCall& call, const Stream& on) {
    for (int round = 0; round < 3; ++round) {
      EXPECT_OK(call.Allocate(on));
      EXPECT_OK(call.Into(on));
    }
    EXPECT_OK(on.Synchronize());
  }

  void CallAtOnce(absl::FunctionRef<Stream()> stream_of_thread) const {
    const std::vector<StagedCall> calls = StageCalls();
    std::latch start(kCallers);
    std::vector<std::jthread> threads;
    threads.reserve(kCallers);
    for (const StagedCall& call : calls) {
      threads.emplace_back([&] {
        start.arrive_and_wait();
        Repeat(call, stream_of_thread());
      });
    }
    threads.clear();
    for (const StagedCall& call : calls) EXPECT_OK(call.Verify());
  }

  void CallFromInside(Executor& pool) const {
    const std::vector<StagedCall> calls = StageCalls();
    const Stream own = NewStream({.executor = &pool});
    pool.ParallelFor(kCallers, [&](int64_t i, int64_t end) {
      for (; i < end; ++i) Repeat(calls[i], own);
    });
    for (const StagedCall& call : calls) EXPECT_OK(call.Verify());
  }
};

// Threads share work alike on every SIMD target, so the best stands for all.
INSTANTIATE_TEST_SUITE_P(
    , ThreadsTest,
    testing::Combine(testing::ValuesIn(Samples()),
                     testing::Values(AllBackends().front(),
                                     AllBackends().back())),
    ThreadsTest::Name);

TEST_P(ThreadsTest, ShareOneStream) {
  CallAtOnce([&] { return stream(); });
}

TEST_P(ThreadsTest, HaveAStreamEach) {
  CallAtOnce([&] { return NewStream(); });
}

TEST_P(ThreadsTest, CallFromInsideTheStreamsOwnPool) {
  SplittingExecutor callers_pool(kCallers);
  CallFromInside(callers_pool);
  CallFromInside(DefaultExecutor());
}

TEST_P(ThreadsTest, AForkedChildCanCall) {
  if (!on_cpu()) GTEST_SKIP() << "a vendor's runtime need not survive a fork";
  const StagedCall call = std::move(StageCalls(1)[0]);
  const auto call_again = [&] {
    call.ResetOutputs();
    Repeat(call, stream());
    EXPECT_OK(call.Verify());
  };
  Repeat(call, stream());
  InChild(call_again);

  // And while the parent's pool is in the middle of a job.
  const std::thread::id caller = std::this_thread::get_id();
  std::latch forked(1);
  DefaultExecutor().ParallelFor(Pow2(20), [&](int64_t, int64_t) {
    if (std::this_thread::get_id() == caller && !forked.try_wait()) {
      InChild(call_again);
      forked.count_down();
    }
    forked.wait();
  });
}

// Where the calling thread's workspace is.
const void* OwnWorkspace() { return &*cpu::Borrowed<cpu::Stage>(); }

TEST(WorkspaceTest, AForkedChildCanCallInThatOfALostThread) {
  const void* const own = OwnWorkspace();
  // A thread that lives across the fork. A std::thread would have state on the
  // heap, which the child would lose.
  struct Other {
    const void* workspace = nullptr;
    std::latch ready{1};
    std::latch forked{1};
  } other;
  const auto start = [](void* argument) -> void* {
    Other& self = *static_cast<Other*>(argument);
    self.workspace = OwnWorkspace();
    self.ready.count_down();
    self.forked.wait();
    return nullptr;
  };
  pthread_t thread;
  ASSERT_EQ(pthread_create(&thread, nullptr, start, &other), 0);
  other.ready.wait();
  InChild([&] {
    EXPECT_EQ(OwnWorkspace(), own);
    // The parent's newest is the first to be given out again.
    std::thread([&] { EXPECT_EQ(OwnWorkspace(), other.workspace); }).join();
  });
  other.forked.count_down();
  pthread_join(thread, nullptr);
}

// The most stack that `body` uses, on a thread of its own.
int64_t StackBytesUsedBy(absl::FunctionRef<void()> body) {
  constexpr char kPaint = 0x5A;
  struct Run {
    absl::FunctionRef<void()> body;
    const char* top = nullptr;
  } run = {body};
  std::vector<char> stack(1 << 20, kPaint);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack.data(), stack.size());
  pthread_t thread;
  const auto start = [](void* run) -> void* {
    static_cast<Run*>(run)->top =
        static_cast<const char*>(__builtin_frame_address(0));
    static_cast<Run*>(run)->body();
    return nullptr;
  };
  EXPECT_EQ(pthread_create(&thread, &attributes, start, &run), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  return run.top - &*std::ranges::find_if(
                       stack, [](char byte) { return byte != kPaint; });
}

TEST_P(ThreadsTest, ACallNeedsLittleStack) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "the sanitizers pad every frame";
#endif
  Generator random(1);
  for (const Layout& layout :
       {Arrange({70, 300}), Arrange({70, 300}, kTransposed),
        Arrange({70, 300}, kStepped), Layout{{70, 300}, {0, 1}}}) {
    for (const DType dtype : {kFloat16, kFloat64}) {
      const Call call = row().call(random.Data(dtype, layout, Mix::kOrdinary));
      const StagedCall staged(stream(), call, call.BlankOutputs(kStepped));
      // A GPU's driver loads a kernel on its first launch, with its own needs.
      EXPECT_OK(staged.Into(stream()));
      EXPECT_LT(StackBytesUsedBy([&] { EXPECT_OK(staged.Into(stream())); }),
                56 << 10);
    }
  }
}

TEST(FloatModeTest, WorkersComputeInTheCallersMode) {
  SplittingExecutor pool(kCallers);
  // These threads inherit the caller's mode, so it is put back for them.
  struct PlainPool : Executor {
    void ParallelFor(int64_t tasks, RangeFunction run) override {
      std::fesetround(FE_TONEAREST);
      pool->ParallelFor(tasks, run);
    }
    Executor* pool = nullptr;
  } plain;
  plain.pool = &pool;
  const Stream stream =
      Stream::Create(Device::Cpu(), {.executor = &plain}).value();
  const Array ones = Ones({1 << 20});
  std::fesetround(FE_DOWNWARD);
  const Tensor thirds = Div(stream, ones.view(), 3).value();
  std::fesetround(FE_TONEAREST);
  ASSERT_TRUE(pool.used());
  EXPECT_EQ(std::count(thirds.data<float>(), thirds.data<float>() + (1 << 20),
                       0x1.555554p-2F),
            1 << 20);
}

// The default pool reads its settings once, so each test has a child's new one.

using Worker = std::filesystem::path;

// A line of what Linux says about a thread.
std::string Field(const Worker& worker, std::string_view name) {
  std::ifstream status(worker / "status");
  for (std::string line; std::getline(status, line);) {
    if (absl::StartsWith(line, name)) return line.substr(name.size() + 2);
  }
  return "";
}

std::vector<Worker> UsePoolAndListWorkers() {
  DefaultExecutor().ParallelFor(64, [](int64_t, int64_t) {});
  std::vector<Worker> workers;
  for (const Worker& thread :
       std::filesystem::directory_iterator("/proc/self/task")) {
    if (Field(thread, "Name") == "gemops") workers.push_back(thread);
  }
  return workers;
}

cpu_set_t Affinity(pid_t thread = 0) {
  cpu_set_t cpus;
  EXPECT_EQ(sched_getaffinity(thread, sizeof(cpus), &cpus), 0);
  return cpus;
}

cpu_set_t PinToOneCpu() {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(sched_getcpu(), &cpus);
  EXPECT_EQ(sched_setaffinity(0, sizeof(cpus), &cpus), 0);
  return cpus;
}

TEST(DefaultPoolTest, HasAThreadForEachAllowedCpu) {
  for (const char* setting : {"", "0", "-2", "many"}) {
    InChild([&] {
      setenv("GEMOPS_NUM_THREADS", setting, 1);
      const cpu_set_t cpus = Affinity();
      EXPECT_EQ(std::ssize(UsePoolAndListWorkers()),
                cpu::LimitToCpuQuota(CPU_COUNT(&cpus)) - 1);
    });
  }
  InChild([] {
    unsetenv("GEMOPS_NUM_THREADS");
    PinToOneCpu();
    EXPECT_EQ(std::ssize(UsePoolAndListWorkers()), 0);
  });
}

TEST(DefaultPoolTest, ObeysTheSettingWithinTheAllowedCpus) {
  for (const int threads : {1, 5}) {
    InChild([&] {
      setenv("GEMOPS_NUM_THREADS", std::to_string(threads).c_str(), 1);
      const cpu_set_t allowed = PinToOneCpu();
      const std::vector<Worker> workers = UsePoolAndListWorkers();
      EXPECT_EQ(std::ssize(workers), threads - 1);
      for (const Worker& worker : workers) {
        const cpu_set_t cpus = Affinity(std::stoi(worker.filename()));
        EXPECT_TRUE(CPU_EQUAL(&cpus, &allowed));
      }
    });
  }
}

// Between these calls the workers spin, fall asleep or are caught in between.
TEST(DefaultPoolTest, RunsEachTaskOnceWhateverThePauseBetweenCalls) {
  for (const char* setting : {"", "5"}) {
    InChild([&] {
      setenv("GEMOPS_NUM_THREADS", setting, 1);
      for (int call = 0; call < 2000; ++call) {
        std::vector<int> runs(2 + call % 37);
        DefaultExecutor().ParallelFor(std::ssize(runs),
                                      [&](int64_t i, int64_t end) {
                                        for (; i < end; ++i) ++runs[i];
                                      });
        ASSERT_EQ(std::ranges::count(runs, 1), std::ssize(runs));
        std::this_thread::sleep_for(std::chrono::microseconds(call % 3 * 20));
      }
    });
  }
}

// A thread that spins is never asleep, and one that polls keeps switching.
TEST(DefaultPoolTest, SleepsWhenIdle) {
  InChild([] {
    setenv("GEMOPS_NUM_THREADS", "3", 1);
    const std::vector<Worker> workers = UsePoolAndListWorkers();
    ASSERT_EQ(std::ssize(workers), 2);
    for (const Worker& worker : workers) {
      bool rests = false;
      for (int look = 0; look < 100 && !rests; ++look) {
        const std::string switches = Field(worker, "voluntary_ctxt_switches");
        std::this_thread::sleep_for(std::chrono::milliseconds(200));
        rests = absl::StartsWith(Field(worker, "State"), "S") &&
                Field(worker, "voluntary_ctxt_switches") == switches;
      }
      EXPECT_TRUE(rests);
    }
  });
}

}  // namespace
}  // namespace gemops::test
