// The default executor.
//
// Highway's pool makes the caller wait until every worker has woken, which
// takes longer than a small op does. Here the caller starts at once, and waits
// only for the workers that arrived in time to take a task. Ops tend to come
// in runs, so a worker spins for a moment before it goes to sleep.

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <new>
#include <thread>

#include "absl/base/no_destructor.h"
#include "absl/strings/numbers.h"
#include "gemops/device/cpu/cpu_quota.h"
#include "gemops/device/executor.h"

namespace gemops {
namespace {

// About as long as it takes to put a thread to sleep and wake it again, and
// longer than the gaps between the ops of a model.
constexpr std::chrono::microseconds kSpinTime(50);

int AllowedCpuCount() {
  cpu_set_t cpus;
  const int count =
      sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
  try {
    return cpu::LimitToCpuQuota(count);
  } catch (const std::bad_alloc&) {
    return count;  // Throwing would leave the pool busy for ever.
  }
}

int ThreadCount(int by_default) {
  constexpr int kMaxThreads = 1024;
  int count = 0;
  const char* setting = std::getenv("GEMOPS_NUM_THREADS");
  if (setting != nullptr && absl::SimpleAtoi(setting, &count) && count > 0) {
    return std::min(count, kMaxThreads);
  }
  return by_default;
}

// Tells the core that this thread spins, so that it favours its other thread.
void Pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// One ParallelFor call, whose tasks the threads claim as they get to them.
class Job {
 public:
  Job(int64_t tasks, int threads, Executor::RangeFunction run)
      : tasks_(tasks), threads_(threads), run_(run) {}

  void Drain() {
    int64_t begin = next_.load();
    while (begin < tasks_) {
      // Long claims keep the prefetchers streaming; short last ones let the
      // threads finish together.
      const int64_t end =
          begin + std::max<int64_t>((tasks_ - begin) / (2 * threads_), 1);
      if (next_.compare_exchange_weak(begin, end)) {
        run_(begin, end);
        begin = next_.load();
      }
    }
  }

 private:
  const int64_t tasks_;
  const int64_t threads_;
  const Executor::RangeFunction run_;
  std::atomic<int64_t> next_ = 0;
};

class ThreadPool {
 public:
  void Run(int64_t tasks, Executor::RangeFunction run) {
    if (tasks <= 1 || busy_.exchange(true)) {
      if (tasks > 0) run(0, tasks);
      return;
    }
    if (threads_ == 0) StartWorkers();
    Job job(tasks, threads_, run);
    job_ = &job;
    ++posts_;
    Wake(tasks - 1);
    job.Drain();
    job_ = nullptr;
    while (working_.load() != 0) std::this_thread::yield();
    busy_ = false;
  }

 private:
  // A thread that cannot be started is one fewer, not an error.
  void StartWorkers() {
    const auto work = [](void* pool) -> void* {
      static_cast<ThreadPool*>(pool)->Work();
    };
    const int cpus = AllowedCpuCount();
    const int wanted = ThreadCount(/*by_default=*/cpus);
    // Otherwise a thread that spins would keep a CPU from one that has work.
    spins_ = wanted <= cpus;
    pthread_t thread;
    for (threads_ = 1; threads_ < wanted; ++threads_) {
      if (pthread_create(&thread, nullptr, work, this) != 0) break;
      pthread_setname_np(thread, "gemops");
      pthread_detach(thread);
    }
  }

  // Wakes enough workers for `wanted` of them to be awake.
  void Wake(int64_t wanted) {
    const int asleep = asleep_.load();
    const int64_t missing = wanted - (threads_ - 1 - asleep);
    if (asleep == 0 || missing <= 0) return;
    // A worker that is counted as asleep holds the lock until it really is.
    {
      const std::scoped_lock lock(mutex_);
    }
    if (missing >= asleep) return posted_.notify_all();
    for (int64_t i = 0; i < missing; ++i) posted_.notify_one();
  }

  void WaitForPostAfter(uint64_t seen) {
    const auto is_posted = [&] { return posts_.load() != seen; };
    const auto end = std::chrono::steady_clock::now() + kSpinTime;
    while (spins_ && std::chrono::steady_clock::now() < end) {
      if (is_posted()) return;
      Pause();
    }
    std::unique_lock lock(mutex_);
    ++asleep_;
    posted_.wait(lock, is_posted);
    --asleep_;
  }

  [[noreturn]] void Work() {
    for (uint64_t seen = 0;;) {
      WaitForPostAfter(seen);
      seen = posts_.load();
      // The caller clears job_ and then waits for working_ to be 0, so a job
      // that is found in this order lives until the worker is done with it.
      ++working_;
      if (Job* job = job_.load()) job->Drain();
      --working_;
    }
  }

  std::atomic<bool> busy_ = false;
  int threads_ = 0;     // Belongs to whoever set busy_.
  bool spins_ = false;  // Set before any worker starts.

  std::atomic<Job*> job_ = nullptr;
  std::atomic<uint64_t> posts_ = 0;
  // It has a cache line of its own, since idle workers keep reading posts_.
  alignas(64) std::atomic<int> working_ = 0;

  alignas(64) std::mutex mutex_;
  std::condition_variable posted_;
  std::atomic<int> asleep_ = 0;
};

class PoolExecutor final : public Executor {
 public:
  // A forked child has none of the workers, and its copy of the pool may be
  // locked for ever, so it builds a new one over it.
  PoolExecutor() {
    pthread_atfork(nullptr, nullptr, [] {
      new (&static_cast<PoolExecutor&>(DefaultExecutor()).pool_) ThreadPool;
    });
  }

  void ParallelFor(int64_t tasks, RangeFunction run) override {
    pool_.Run(tasks, run);
  }

 private:
  ThreadPool pool_;
};

// Makes the executor when the library is loaded, which starts no thread. If the
// first op made it, and another thread forked meanwhile, the child would wait
// for ever for that initialization to end.
[[maybe_unused]] const Executor& made_at_load = DefaultExecutor();

}  // namespace

Executor& DefaultExecutor() {
  static absl::NoDestructor<PoolExecutor> executor;
  return *executor;
}

}  // namespace gemops
